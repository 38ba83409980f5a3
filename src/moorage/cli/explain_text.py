"""An explanation on a terminal: the cause first, then the figures, the remedies and each part in turn."""

from collections.abc import Iterator
from textwrap import wrap

from rich.text import Text

from moorage.cli.output import printable
from moorage.cli.terminal import console, show
from moorage.model.explanations import Explanation, Progress, Topic

_STATES = {
    Progress.WAITING: ("is waiting", "bold yellow"),
    Progress.RUNNING: ("is running", "bold green"),
    Progress.ENDED: ("has ended", "bold"),
}
_TOPICS = {Topic.LIMIT: "Quota"}
_MARGIN = len("Preemption  ")
_WIDEST = 120


def print_explanation(answer: Explanation) -> None:
    screen = console()
    screen.soft_wrap = True
    show(screen, *_Page(min(screen.width, _WIDEST) if screen.is_terminal else screen.width).lines(answer))


class _Page:
    def __init__(self, width: int) -> None:
        self._width = width

    def lines(self, answer: Explanation, indent: int = 0, said: str = "") -> Iterator[Text]:
        """`said` is the summary that has been given above."""
        state, colour = _STATES[answer.state]
        title = f"{answer.kind} {answer.namespace}/{answer.name} {state}"
        fresh = answer.summary != said
        title += f" ({answer.reason})" if fresh and answer.reason not in ("", answer.state) else ""
        yield from self._wrapped(indent, "", title, colour)
        if fresh:
            yield from self._wrapped(indent, "", answer.summary, "bold")
            yield from [Text()] * bool(answer.findings)
        topic = None
        for finding in answer.findings:
            label = "" if finding.topic is topic else _TOPICS.get(finding.topic, finding.topic.title())
            topic = finding.topic
            yield from self._wrapped(indent + 2, label.ljust(_MARGIN), finding.text)
            for line in finding.lines:
                yield from self._wrapped(indent + 2 + _MARGIN, "- ", line)
        if answer.remedies:
            yield Text()
            yield from self._wrapped(indent + 2, "", "What would let it run", "bold")
            for remedy in answer.remedies:
                yield from self._wrapped(indent + 2, "- ", remedy)
        for part in answer.parts:
            yield Text()
            yield from self.lines(part, indent + 2, answer.summary)

    def _wrapped(self, indent: int, lead: str, text: str, style: str = "") -> Iterator[Text]:
        """Names and commands are never split, so that they can be copied."""
        room = max(20, self._width - indent - len(lead))
        for line in wrap(printable(text), room, break_long_words=False, break_on_hyphens=False):
            yield Text.assemble(" " * indent, (lead, "cyan"), (line, style))
            lead = " " * len(lead)
