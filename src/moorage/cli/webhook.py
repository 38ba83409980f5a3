"""The options of `moorage run webhook`, and its part of the process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple
from urllib.parse import urlsplit

import typer

from moorage.cli.errors import UsageError
from moorage.cli.options import parse_listen
from moorage.cli.output import printable
from moorage.model.syntax import is_service_name

if TYPE_CHECKING:
    from moorage.cli.launch import Hooked
    from moorage.kueue.settings import Settings

DEFAULT_LISTEN = "127.0.0.1:9089"

WebhookListen = Annotated[
    str | None, typer.Option(metavar="H:P", help=f"Where the webhook listens. Default: {DEFAULT_LISTEN}.")
]
WebhookUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="Where the API server calls the webhook.")
]
WebhookService = Annotated[
    str | None, typer.Option(metavar="NAME", help="Or the Service in --namespace that it calls, on port 443.")
]
WebhookCertDir = Annotated[
    Path | None, typer.Option(metavar="D", help="Use tls.crt, tls.key and ca.crt from here, and make none.")
]
WebhookKueue = Annotated[
    bool, typer.Option("--webhook-kueue", help="Apply Kueue's rules in the webhook too.")
]


class WebhookOptions(NamedTuple):
    listen: str | None
    url: str | None
    service: str | None
    cert_dir: Path | None
    kueue: bool

    @property
    def given(self) -> bool:
        return self != (None, None, None, None, False)


def read_webhook(
    options: WebhookOptions,
    namespace: str,
    scheduler_names: tuple[str, ...],
    kueue: "Settings | None",
    beside_spark: bool,
) -> "Hooked":
    from moorage.cli.launch import Hooked
    from moorage.web.access.tls import TlsError
    from moorage.web.webhook.assembly import Webhook
    from moorage.web.webhook.hooks import RuleSet
    from moorage.web.webhook.registration import Endpoint
    from moorage.web.webhook.scheduler import SchedulerRules
    from moorage.web.webhook.sources import MountedCertificates, OwnCertificates, Source

    _check_endpoint(options.url, options.service)
    try:
        address = parse_listen(DEFAULT_LISTEN if options.listen is None else options.listen)
    except UsageError:
        raise UsageError(
            f"--webhook-listen is {options.listen!r}; write HOST:PORT, such as {DEFAULT_LISTEN}"
        ) from None
    endpoint = Endpoint(namespace, options.service or "", options.url or "")
    source: Source = OwnCertificates(namespace, endpoint.host)
    if options.cert_dir is not None:
        try:
            source = MountedCertificates(options.cert_dir, endpoint.host)
        except TlsError as error:
            raise UsageError(printable(f"--webhook-cert-dir: {error}")) from None
    rules = SchedulerRules(namespace, scheduler_names, beside_spark=beside_spark)
    rule_sets: list[RuleSet] = [rules]
    if kueue is not None:
        from moorage.web.webhook.kueue import KueueRules

        rule_sets.append(KueueRules(kueue))
    return Hooked(Webhook(endpoint, source, rule_sets), address, rules.lookups, kueue is not None)


def _check_endpoint(url: str | None, service: str | None) -> None:
    if (url is None) == (service is None):
        raise UsageError("the webhook needs either --webhook-url or --webhook-service")
    if service is not None and not is_service_name(service):
        raise UsageError(f"--webhook-service {service!r} is not a Service's name")
    if url is not None and not _is_plain(url):
        raise UsageError(f"--webhook-url is {url!r}; write https://HOST or https://HOST:PORT")


def _is_plain(url: str) -> bool:
    try:
        has_port = urlsplit(url).port
        parse_listen(url.removeprefix("https://").removesuffix("/") + ("" if has_port else ":443"))
    except (ValueError, UsageError):
        return False
    return url.startswith("https://")
