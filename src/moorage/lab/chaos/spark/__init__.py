"""The scenario `spark`: the operator between the scheduler and Kueue, its faults, and its guard."""
