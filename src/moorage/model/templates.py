"""What the pods of a template will request, once they have the API server's defaults."""

from collections.abc import Callable

import msgspec

from moorage.model.kueue import PodTemplate
from moorage.model.objects import Affinity, Container, Metadata, Pod, PodSpec, Requirements, Toleration, Wire
from moorage.model.request import Amounts, effective_request

_Quantities = dict[str, str | int | float] | None


class _Resources(Wire, frozen=True):
    requests: _Quantities = None
    limits: _Quantities = None


class _Container(Wire, frozen=True):
    resources: _Resources | None = None
    restart_policy: str = ""


class TemplateSpec(Wire, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources | None = None
    overhead: _Quantities = None
    runtime_class_name: str = ""
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()


def read_template(template: PodTemplate) -> TemplateSpec:
    """Raises msgspec.ValidationError."""
    return msgspec.convert(template.get("spec") or {}, TemplateSpec)


def template_request(
    spec: TemplateSpec, defaults: dict[str, str], overhead_of: Callable[[str], dict[str, str]]
) -> Amounts:
    """`defaults` are the namespace's, and `overhead_of` takes a RuntimeClass. Raises QuantityError."""

    def containers(written: tuple[_Container, ...]) -> tuple[Container, ...]:
        return tuple(
            Container("", _requests(each.resources, defaults), each.restart_policy) for each in written
        )

    pod = PodSpec(
        containers=containers(spec.containers),
        init_containers=containers(spec.init_containers),
        resources=_requests(spec.resources, {}) if spec.resources else None,
        overhead=_as_text(spec.overhead) or overhead_of(spec.runtime_class_name),
    )
    return effective_request(Pod(Metadata(), pod))


def _requests(resources: _Resources | None, defaults: dict[str, str]) -> Requirements:
    """A missing request takes the limit, and failing that the namespace's default."""
    resources = resources or _Resources()
    return Requirements(defaults | _as_text(resources.limits) | _as_text(resources.requests))


def _as_text(quantities: _Quantities) -> dict[str, str]:
    return {name: str(amount) for name, amount in (quantities or {}).items()}
