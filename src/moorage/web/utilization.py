"""Nodes by how full they are, in the layout of YuniKorn's REST API."""

from collections import defaultdict
from collections.abc import Iterator

from moorage.model.commands import Json
from moorage.scheduler.books import Books
from moorage.web.slices import in_slices
from moorage.web.views import PARTITION, some

_BUCKETS = [f"{low}-{low + 10}%" for low in range(0, 100, 10)]


async def node_utilizations(books: Books) -> Json:
    names: defaultdict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in _BUCKETS])
    async for taken in in_slices(_places(books)):
        for resource, bucket, node in taken:
            names[resource][bucket].append(node)
    utilizations = [
        {
            "type": resource,
            "utilization": [
                some(bucketName=bucket, numOfNodes=len(nodes), nodeNames=nodes)
                for bucket, nodes in zip(_BUCKETS, names[resource], strict=True)
            ],
        }
        for resource in sorted(names)
    ]
    return {"clusterId": books.settings.cluster_id, "partition": PARTITION} | some(utilizations=utilizations)


def _places(books: Books) -> Iterator[tuple[str, int, str]]:
    """As in a node's `utilized`, other schedulers' pods do not count. A bucket includes its upper bound."""
    for name in sorted(books.nodes.facts):
        node, account = books.nodes.facts.get(name), books.ledger.node(name)
        for resource, capacity in node.capacity.items() if node else ():
            allocated = account.used.get(resource, 0) - account.foreign.get(resource, 0)
            percent = allocated * 100 // capacity if capacity else 100 * bool(allocated)
            yield resource, (min(max(percent, 1), 100) - 1) // 10, name
