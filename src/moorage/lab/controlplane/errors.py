"""How the local control plane gives up."""


class ControlPlaneError(Exception):
    """The control plane cannot start or go on. The message is written for the user."""
