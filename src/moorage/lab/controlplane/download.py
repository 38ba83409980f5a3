"""`download.py CHANNEL FOLDER SPEC...` installs packages in FOLDER/prefix, and reports in JSON lines."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

# The server package depends on the kubelet's, which is 40 MB that nothing here runs.
_UNUSED_PACKAGE = "kubernetes-node"


def main(channel: str, folder: str, *specs: str) -> int:
    # End quietly on Ctrl-C, and at the first report that nobody reads.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    from rattler.exceptions import SolverError

    try:
        asyncio.run(_install(channel, Path(folder), specs))
    except Exception as error:  # rattler's errors share no base class.
        _report(error=" ".join(str(error).split())[:1000], unsolvable=isinstance(error, SolverError))
        return 1
    return 0


async def _install(channel: str, folder: Path, specs: tuple[str, ...]) -> None:
    import rattler

    client = rattler.Client.default_client()
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=folder / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    records = [record for record in records if record.name.normalized != _UNUSED_PACKAGE]
    _report(total=sum(record.size or 0 for record in records))
    await rattler.install(
        records,
        folder / "prefix",
        cache_dir=folder / "packages",
        client=client,
        show_progress=False,
        reporter=_Downloads(),  # type: ignore[arg-type]
    )


def _report(**fields: object) -> None:
    """One write, so that the lines of different threads do not mix."""
    os.write(sys.stdout.fileno(), f"{json.dumps(fields)}\n".encode())


class _Downloads:
    """Adds up rattler's reports on each package."""

    def __init__(self) -> None:
        self._bytes: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress
        _report(bytes=sum(self._bytes.values()))


if __name__ == "__main__":
    # A normal exit would race with the threads that still call into Python.
    os._exit(main(*sys.argv[1:]))
