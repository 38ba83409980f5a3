"""`moorage run`: run components against a cluster."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.access import Auth, AuthOption, TlsCertFile, TlsKeyFile, read_access
from moorage.cli.errors import UsageError
from moorage.cli.groups import LdapDir, check_ldap_dir
from moorage.cli.logs import Format, Level, LogFormat, LogLevel, start_logging
from moorage.cli.options import DEFAULT_LISTEN, Kubeconfig, Listen, parse_listen
from moorage.cli.switching import DryRun, SchedulerNames, read_switch
from moorage.cli.webhook import (
    WebhookCertDir,
    WebhookKueue,
    WebhookListen,
    WebhookOptions,
    WebhookService,
    WebhookUrl,
    read_webhook,
)
from moorage.model.syntax import is_dns_label, is_label_value

if TYPE_CHECKING:
    from moorage.spark.settings import Settings


class Component(StrEnum):
    SCHEDULER = "scheduler"
    KUEUE = "kueue"
    SPARK = "spark"
    WEBHOOK = "webhook"


def command(
    components: Annotated[list[Component], typer.Argument(metavar="COMPONENT...", help="What to run.")],
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        str, typer.Option(envvar="NAMESPACE", help="The namespace of the yunikorn-configs ConfigMap.")
    ] = "default",
    kueue_config: Annotated[
        Path | None, typer.Option(metavar="F", help="Kueue's Configuration, or a ConfigMap that holds it.")
    ] = None,
    spark_namespace: Annotated[
        list[str] | None, typer.Option(metavar="NS", help="Serve Spark resources only here. May be repeated.")
    ] = None,
    spark_operator_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The value of the label spark.operator/name.")
    ] = None,
    spark_require_queue: Annotated[
        bool, typer.Option("--spark-require-queue", help="Start no Spark resource that names no LocalQueue.")
    ] = False,
    no_spark_kueue: Annotated[
        bool, typer.Option("--no-spark-kueue", help="Start Spark resources without asking Kueue.")
    ] = False,
    webhook_listen: WebhookListen = None,
    webhook_url: WebhookUrl = None,
    webhook_service: WebhookService = None,
    webhook_cert_dir: WebhookCertDir = None,
    webhook_kueue: WebhookKueue = False,
    listen: Listen = DEFAULT_LISTEN,
    auth: AuthOption = Auth.NONE,
    tls_cert_file: TlsCertFile = None,
    tls_key_file: TlsKeyFile = None,
    no_leader_elect: Annotated[
        bool, typer.Option("--no-leader-elect", help="Take no Lease. Only one replica may then run.")
    ] = False,
    advertise_address: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="Where other replicas reach this one. Default: the listen host."),
    ] = None,
    dry_run: DryRun = False,
    scheduler_name: SchedulerNames = None,
    ldap_dir: LdapDir = None,
    log_format: LogFormat = Format.TEXT,
    log_level: LogLevel = Level.INFO,
) -> None:
    """Run the scheduler, Kueue's admission, the Spark operator or the webhook, until SIGTERM or Ctrl-C."""
    import logging

    from moorage.cli.components import Part, kueue_part, kueue_settings, scheduler_part, spark_part
    from moorage.cli.failover import check_advertised
    from moorage.cli.launch import Launch, run
    from moorage.runtime.process import run_until_signalled

    start_logging(log_format, log_level, components)
    for name in (namespace, *(spark_namespace or ())):
        if not is_dns_label(name):
            raise UsageError(f"{name!r} is not a namespace name")
    spark_flags = (spark_namespace, spark_operator_name is not None, spark_require_queue, no_spark_kueue)
    if any(spark_flags) and Component.SPARK not in components:
        raise UsageError("the options for Spark need the component spark")
    webhook = WebhookOptions(webhook_listen, webhook_url, webhook_service, webhook_cert_dir, webhook_kueue)
    if webhook.given and Component.WEBHOOK not in components:
        raise UsageError("the options for the webhook need the component webhook")
    with_kueue = Component.KUEUE in components or webhook_kueue
    if kueue_config is not None and not with_kueue:
        raise UsageError("--kueue-config needs the component kueue, or --webhook-kueue")
    address = parse_listen(listen)
    if advertise_address is not None:
        check_advertised(advertise_address)
    switch = read_switch(dry_run, scheduler_name, components)
    check_ldap_dir(ldap_dir, components)
    parts: dict[str, Part] = {}
    if Component.SCHEDULER in components:
        parts[Component.SCHEDULER] = scheduler_part(namespace, switch, ldap_dir)
    settings = kueue_settings(kueue_config) if with_kueue else None
    if settings and Component.KUEUE in components:
        if parts and settings.qps:
            logging.getLogger(__name__).warning(
                "clientConnection is passed over: the scheduler's kubernetes.qps limits the whole process"
            )
        parts[Component.KUEUE] = kueue_part(settings, switch)
    if Component.SPARK in components:
        chosen = _spark_settings(
            spark_namespace or [], spark_operator_name, not no_spark_kueue, spark_require_queue
        )
        parts[Component.SPARK] = spark_part(chosen, switch)
    hooked = None
    if Component.WEBHOOK in components:
        hooked = read_webhook(webhook, namespace, switch.names, settings, Component.SPARK in components)
        parts[Component.WEBHOOK] = hooked.part()
    launch = Launch(
        parts=parts,
        kubeconfig=kubeconfig,
        namespace=namespace,
        address=address,
        access=read_access(auth, tls_cert_file, tls_key_file),
        alone=no_leader_elect or dry_run,
        dry_run=dry_run,
        advertised=advertise_address,
        hooked=hooked,
    )
    run_until_signalled(lambda stop: run(launch, stop))


def _spark_settings(namespaces: list[str], name: str | None, kueue: bool, require_queue: bool) -> "Settings":
    from moorage.spark.settings import Settings

    if require_queue and not kueue:
        raise UsageError("--spark-require-queue and --no-spark-kueue exclude each other")
    name = Settings().operator_name if name is None else name
    if not name or not is_label_value(name):
        raise UsageError(f"--spark-operator-name {name!r} cannot be a label's value")
    return Settings(name, tuple(dict.fromkeys(namespaces)), kueue, require_queue)
