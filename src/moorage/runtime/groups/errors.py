"""Why a lookup failed. These texts go on pods, so they quote no setting and nothing that a server said."""


class OutageError(Exception):
    """Any user's lookup would have failed."""


class UserError(Exception):
    """The resolver works, but has no answer for this user."""
