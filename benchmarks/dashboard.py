"""Times the dashboard's pages in Chromium on a large cluster: `python -m benchmarks.dashboard`."""

import asyncio
import shutil
import statistics
import sys
from types import SimpleNamespace

from playwright.async_api import async_playwright

from benchmarks.large import Size, large_cluster
from moorage.runtime.counters import Counters
from moorage.runtime.process import run_until_signalled
from moorage.web.scheduler import face_of
from moorage.web.server import build_app, serving

_RUNS = 5
_PAGES = (
    "",
    "queues",
    "applications",
    "applications?q=app-9&sort=-used.vcore",
    "application?namespace=default&name=app-0",
    "nodes",
    "users",
    "pods",
    "pods?sort=-resources.vcore&offset=149000",
)
# From the change of address until the frame with the first row has been drawn.
_OPEN = """(address) => new Promise((resolve) => {
  const began = performance.now();
  const done = () => resolve(performance.now() - began);
  const look = () => (document.querySelector("tbody tr") ? setTimeout(done) : requestAnimationFrame(look));
  location.hash = `#/${address}`;
  look();
})"""


async def measure(chromium: str, stop: asyncio.Event) -> None:
    bench = large_cluster(Size())
    runner = SimpleNamespace(counters=Counters(), ready=True, healthy=True, unwatched=[], dry_run=False)
    app = build_app(runner, [face_of(bench.scheduler, lambda: bench.now)])
    async with serving(app, "127.0.0.1", 0) as port, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = await browser.new_page()
        print(f"| Page | Median of {_RUNS}, ms |\n|---|---|")
        for address in _PAGES:
            times = []
            for _ in range(_RUNS):
                if stop.is_set():
                    return
                await page.goto(f"http://127.0.0.1:{port}/#/elsewhere")
                await page.get_by_text("no such page").wait_for()
                times.append(await page.evaluate(_OPEN, address))
            print(f"| `#/{address}` | {statistics.median(times):.0f} |", flush=True)


if __name__ == "__main__":
    if (path := shutil.which("chromium")) is None:
        sys.exit("no chromium is on PATH")
    run_until_signalled(lambda stop: measure(path, stop))
