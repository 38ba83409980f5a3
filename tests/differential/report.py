"""Counts by kind of constraint, and each disagreement with what is needed to repeat it."""

from collections import Counter, defaultdict
from itertools import groupby

import yaml

from tests.differential.world import name_of


def tally(pairs):
    """Count kube-scheduler's verdicts and the disagreements, under each kind that a pair's pod has."""
    counts = defaultdict(Counter)
    for pair in pairs:
        verdict = "accepted" if pair.judge.willing else "refused"
        for kind in ("all", *pair.subject.kinds):
            counts[kind].update(["pairs", "undecided" if pair.undecided else verdict])
            counts[kind]["disagreements"] += pair.disagreed
    return dict(sorted(counts.items()))


def table(pairs):
    columns = ("pairs", "accepted", "refused", "undecided", "disagreements")
    lines = [f"{'':44}" + "".join(f"{column:>14}" for column in columns)]
    for kind, counts in tally(pairs).items():
        lines.append(f"{kind:44}" + "".join(f"{counts[column]:>14,}" for column in columns))
    return "\n".join(lines)


def disagreements(pairs):
    """Return one text for each world that has any."""
    wrong = [pair for pair in pairs if pair.disagreed]
    return [_describe(world, list(group)) for world, group in groupby(wrong, lambda pair: pair.world)]


def _describe(world, pairs):
    lines = [f"# To repeat: python -m tests.differential --seed {world.seed} --pairs 1"]
    for pair in pairs:
        lines.append(f"# {name_of(pair.subject.pod)} on {pair.node}")
        for name, verdict in (("kube-scheduler", pair.judge), ("Moorage", pair.ours)):
            lines.append(f"#   {name} " + ("accepts" if verdict.willing else f"refuses: {verdict.message}"))
    pods = {name_of(pair.subject.pod): pair.subject.pod for pair in pairs}
    manifests = [*pods.values(), *world.objects()]
    lines += [
        f"--- {yaml.safe_dump(each, default_flow_style=True, width=2**20).strip()}" for each in manifests
    ]
    return "\n".join(lines)
