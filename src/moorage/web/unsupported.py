"""What a dry run has found that Moorage does not support."""

from itertools import islice

from aiohttp import web

from moorage.model.commands import Json, Ref
from moorage.model.survey import Entry
from moorage.runtime.runner import Runner
from moorage.web.paging import page
from moorage.web.replies import ReplyError, json_stream

UNSUPPORTED = "/moorage/v1/unsupported"
EXAMPLES = 5


def unsupported_route(runner: Runner) -> web.RouteDef:
    async def handler(request: web.Request) -> web.StreamResponse:
        if runner.dry_run and not runner.ready:
            raise ReplyError(503, "The dry run is still reading the cluster")
        surveys = runner.surveys if runner.dry_run else []
        rows = [_row(each.component, entry) for each in surveys for entry in each.entries.values()]
        found = await page(
            request.query,
            rows,
            text=lambda row: " ".join(
                (row["component"], row["kind"], row["reason"], row["message"], *row["examples"])
            ),
            sorts={
                "component": lambda row: (row["component"], row["kind"], row["reason"], row["message"]),
                "objects": lambda row: row["objects"],
                "since": lambda row: row["since"],
            },
            view=lambda row: row,
            default_sort="component",
        )
        state = {"dryRun": runner.dry_run, "truncated": any(each.truncated for each in surveys)}
        return await json_stream(request, found | state)

    return web.get(UNSUPPORTED, handler)


def _row(component: str, entry: Entry) -> Json:
    examples = list(islice(entry.objects.values(), EXAMPLES)) or [entry.first]
    return {
        "component": component,
        "kind": entry.first.kind.name,
        "reason": entry.gap.reason,
        "message": entry.gap.message,
        "objects": len(entry.objects),
        "examples": list(map(_name, examples)),
        "since": entry.since,
    }


def _name(target: Ref) -> str:
    return f"{target.namespace}/{target.name}".removeprefix("/")
