"""Compares Moorage with kube-scheduler. Exits with 1 if they disagree, and 2 if it cannot run."""

import argparse
import sys

from moorage.lab.controlplane import ControlPlaneError
from moorage.lab.kube import KubeError
from tests.differential import report
from tests.differential.compare import compare
from tests.differential.generate import FAMILIES, worlds

# kube-scheduler looks at every world's nodes for each pod, so a crowded server is slow.
_WORLDS_PER_SERVER = 128


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first cluster's seed (default: 0)")
    parser.add_argument("--pairs", type=int, default=1000, help="pod-node pairs, at least (default: 1000)")
    parser.add_argument("--theme", action="append", choices=FAMILIES, help="only these; may be repeated")
    options = parser.parse_args()
    if options.seed < 0 or options.pairs < 1:
        parser.error("--seed must be at least 0, and --pairs at least 1")
    chosen, pairs = list(worlds(options.seed, options.pairs, options.theme or FAMILIES)), []
    for start in range(0, len(chosen), _WORLDS_PER_SERVER):
        compared = compare(chosen[start : start + _WORLDS_PER_SERVER])
        for text in report.disagreements(compared):
            print(text, end="\n\n", flush=True)
        pairs += compared
    print(f"Seeds {chosen[0].seed} to {chosen[-1].seed}\n{report.table(pairs)}")
    return int(any(pair.disagreed for pair in pairs))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ControlPlaneError, KubeError) as error:
        print(f"differential: {error}", file=sys.stderr)
        sys.exit(2)
