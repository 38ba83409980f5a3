"""The rules of YuniKorn's admission controller, as functions of a request."""
