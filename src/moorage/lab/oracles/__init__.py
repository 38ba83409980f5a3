"""Judges of a scheduler's books. They work from the cluster's objects and share no code with the ledger."""
