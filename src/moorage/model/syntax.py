"""What Kubernetes accepts as a name, and as a label's key or value."""

import re

# These two patterns set no length.
DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"

_DNS_LABEL = re.compile(DNS_LABEL)
_DNS_NAME = re.compile(DNS_NAME)
_WORD = re.compile("[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_dns_label(text: str) -> bool:
    """As a namespace, a container or a pod set is named."""
    return len(text) <= 63 and _DNS_LABEL.fullmatch(text) is not None


def is_dns_name(text: str) -> bool:
    """As most objects are named."""
    return len(text) <= 253 and _DNS_NAME.fullmatch(text) is not None


def is_service_name(text: str) -> bool:
    return text[:1].isalpha() and is_dns_label(text)


def is_label_value(text: str) -> bool:
    """It may be empty."""
    return text == "" or _WORD.fullmatch(text) is not None


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return (not slash or is_dns_name(prefix)) and _WORD.fullmatch(name) is not None
