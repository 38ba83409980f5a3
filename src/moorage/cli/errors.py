"""How a command gives up."""


class UsageError(Exception):
    """Bad usage or unreachable input: one line on stderr, and exit status 2."""
