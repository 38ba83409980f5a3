"""The certificates in the Secret, and the steps by which they are replaced.

Each certificate has an authority of its own, whose key is thrown away. A successor is first only listed:
its authority joins `ca.crt`, and it waits in `next.crt`. It is served once the API servers have had time
to trust it. The old authority stays until it expires, for a replica that is behind.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITIES = "ca.crt"
CURRENT, NEXT = "tls", "next"
LIFETIME = timedelta(days=365)
# For clocks that differ.
_BACKDATED = timedelta(hours=1)
_RENEWED_AFTER = 2 / 3
_MOST_KEPT = 4
_UNREADABLE = (
    KeyError,
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.ExtensionNotFound,
    x509.InvalidVersion,
)

Files = Mapping[str, bytes]


class Pair(NamedTuple):
    certificate: bytes
    key: bytes
    hosts: tuple[str, ...]
    renew_at: float
    expires_at: float

    def serves(self, host: str, now: float) -> bool:
        return str(_name(host).value) in self.hosts and now < self.expires_at


def read_pair(files: Files, stem: str) -> Pair | None:
    """Return nothing unless the certificate is sound, has its key, and has its authority listed."""
    try:
        text, key = files[f"{stem}.crt"], files[f"{stem}.key"]
        certificate = x509.load_pem_x509_certificate(text)
        hosts = _hosts(certificate)
        if load_pem_private_key(key, None).public_key() != certificate.public_key():
            return None
    except _UNREADABLE:
        return None
    if not any(_signed(certificate, each) for each in _authorities(files)):
        return None
    start, end = certificate.not_valid_before_utc.timestamp(), certificate.not_valid_after_utc.timestamp()
    return Pair(text, key, hosts, start + (end - start) * _RENEWED_AFTER, end)


def with_new_pair(files: Files, stem: str, host: str, now: float) -> dict[str, bytes]:
    """Earlier hosts are kept, or replicas that are told different ones would take turns for ever."""
    moment, old = datetime.fromtimestamp(now, UTC), read_pair(files, CURRENT)
    hosts = list(dict.fromkeys([host, *(old.hosts if old else ())]))[:_MOST_KEPT]
    authority, certificate, key = _issue(hosts, moment)
    kept = [each for each in _authorities(files) if each.not_valid_after_utc > moment][-_MOST_KEPT:]
    return {
        **_without_successor(files),
        AUTHORITIES: b"".join(each.public_bytes(Encoding.PEM) for each in (*kept, authority)),
        f"{stem}.crt": certificate.public_bytes(Encoding.PEM),
        f"{stem}.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }


def promoted(files: Files, successor: Pair) -> dict[str, bytes]:
    pair = {f"{CURRENT}.crt": successor.certificate, f"{CURRENT}.key": successor.key}
    return _without_successor(files) | pair


def expiry(chain: bytes) -> float | None:
    with suppress(*_UNREADABLE):
        return x509.load_pem_x509_certificate(chain).not_valid_after_utc.timestamp()
    return None


def names_host(chain: bytes, host: str) -> bool:
    with suppress(*_UNREADABLE):
        hosts = {each.lower() for each in _hosts(x509.load_pem_x509_certificate(chain))}
        return not hosts.isdisjoint((str(_name(host).value), f"*.{host.partition('.')[2]}"))
    return False


def joined(registered: bytes, ours: bytes) -> bytes:
    """Add our authorities to the latest of those that are registered."""
    theirs, mine = (_authorities({AUTHORITIES: each}) for each in (registered, ours))
    if all(each in theirs for each in mine):
        return registered
    others = [each for each in theirs if each not in mine][-_MOST_KEPT:]
    return b"".join(each.public_bytes(Encoding.PEM) for each in (*others, *mine))


def _hosts(certificate: x509.Certificate) -> tuple[str, ...]:
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return (*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress)))


def _without_successor(files: Files) -> dict[str, bytes]:
    return {name: content for name, content in files.items() if not name.startswith(f"{NEXT}.")}


def _authorities(files: Files) -> list[x509.Certificate]:
    with suppress(*_UNREADABLE):
        return x509.load_pem_x509_certificates(files[AUTHORITIES])
    return []


def _signed(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    with suppress(InvalidSignature, *_UNREADABLE):
        certificate.verify_directly_issued_by(authority)
        return True
    return False


def _issue(
    hosts: Iterable[str], now: datetime
) -> tuple[x509.Certificate, x509.Certificate, ec.EllipticCurvePrivateKey]:
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    # Authorities in one bundle are told apart by name.
    issuer = _subject(f"moorage-webhook-ca-{x509.random_serial_number() % 16**12:012x}")

    def draft(subject: x509.Name, holder: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        start, serial = now - _BACKDATED, x509.random_serial_number()
        return (
            x509.CertificateBuilder(issuer, subject, holder.public_key(), serial, start, now + LIFETIME)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(holder.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        )

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    authority = (
        draft(issuer, signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    serving = (
        draft(_subject("moorage-webhook"), key)
        .add_extension(x509.SubjectAlternativeName(map(_name, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    return authority.sign(signer, hashes.SHA256()), serving.sign(signer, hashes.SHA256()), key


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
