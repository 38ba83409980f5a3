"""What a configuration would do: the real scheduler, in virtual time, on a trace or a snapshot."""
