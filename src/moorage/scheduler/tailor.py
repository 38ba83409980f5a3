"""Gives each pod and task group the marks and ties that follow from other objects, as part of its shape."""

from collections.abc import Iterator, Sequence, Sized

from msgspec import Struct
from msgspec.structs import replace

from moorage.scheduler.fit.supply import Supply
from moorage.scheduler.gangs.gang import DECLARER, Gang, app_of_key
from moorage.scheduler.marks import Marks
from moorage.scheduler.pods import Labels, PodFacts
from moorage.scheduler.selections import Selections, Subject
from moorage.scheduler.shapes import Shape, Shapes, Ties
from moorage.scheduler.tasks import Task
from moorage.scheduler.terms import NO_WISHES, Wishes, read_wishes


class _Group(Struct, frozen=True):
    namespace: str
    labels: Labels
    wishes: Wishes | None
    deadline: int = 0


class Tailor:
    def __init__(self, tasks: dict[str, Task], shapes: Shapes, supplies: Sequence[Supply]) -> None:
        self._tasks = tasks
        self._shapes = shapes
        self._supplies = supplies
        # By the gang's key and the group's number.
        self._groups: dict[str, _Group] = {}
        self.selections = Selections(self._subjects)
        # While any holds anything, `take_stale` has news.
        self.backlogs: tuple[Sized, ...] = (*self.selections.backlogs, *(each.stale for each in supplies))
        self._in_play = (self.selections.in_force, *(each.pods for each in supplies))

    def take_stale(self) -> tuple[list[str], list[str]]:
        """Return the pods, and the applications of the gangs, whose shapes may be out of date."""
        keys = list(self.selections.take_stale())
        for supply in self._supplies:
            keys += supply.stale
            supply.stale.clear()
        apps = [app_of_key(key.rpartition("/")[0]) for key in keys if key in self._groups]
        return [key for key in keys if key in self._tasks], apps

    def fit_pod(self, task: Task) -> None:
        pod, task.hindrance = task.pod, None
        tied = pod.wishes or pod.shape.marks or pod.shape.ties
        if not (tied or any(self._in_play)):
            return
        supplies = [(index, each) for index, each in enumerate(self._supplies) if pod.uid in each.pods]
        if not (tied or supplies or self.selections.in_force):
            return
        marks, ties = self._of(pod)
        for index, supply in supplies:
            found = supply.resolve(pod.uid)
            marks += found.marks
            task.hindrance = task.hindrance or found.hindrance
            if found.need is not None:
                ties = replace(
                    ties,
                    needs=(*ties.needs, (index, found.need)),
                    supplied_by=ties.supplied_by + found.eased_by,
                )
        shape = self._shape(pod.shape, marks, None if pod.node else ties)
        if shape is not pod.shape:
            task.pod = replace(pod, shape=shape)

    def fit_gang(self, old: Gang | None, gang: Gang | None) -> None:
        if old is not gang:
            self._replace_groups(old, gang)
        if gang is None:
            return
        for number, group in enumerate(gang.spec.groups):
            subject, shape = self._groups[f"{gang.key}/{number}"], gang.shapes[group.name]
            if self.selections.in_force or subject.wishes or shape.marks or shape.ties:
                gang.reshape(group.name, self._shape(shape, *self._of(subject)))
        if not gang.first.node:
            own = gang.first.shape
            gang.reshape(DECLARER, self._shape(gang.shapes[DECLARER], own.marks, own.ties))

    def _replace_groups(self, old: Gang | None, gang: Gang | None) -> None:
        for number in range(len(old.spec.groups) if old else 0):
            key = f"{old and old.key}/{number}"
            self.selections.follow(key, self._groups.pop(key), None)
        for number, group in enumerate(gang.spec.groups if gang else ()):
            assert gang is not None
            key, namespace = f"{gang.key}/{number}", gang.first.namespace
            wishes = read_wishes(group.spec, namespace, group.labels, raw=True)
            self._groups[key] = subject = _Group(namespace, tuple(group.labels.items()), wishes)
            self.selections.follow(key, None, subject)

    def _of(self, subject: PodFacts | _Group) -> tuple[Marks, Ties]:
        marks, terms = self.selections.of(subject)
        return marks, Ties(subject.wishes or NO_WISHES, terms)

    def _shape(self, shape: Shape, marks: Marks, ties: Ties | None) -> Shape:
        return self._shapes.shape(
            shape.resources, shape.ports, shape.constraints, marks, None if ties == _NONE else ties
        )

    def _subjects(self) -> Iterator[tuple[str, Subject]]:
        yield from ((uid, task.pod) for uid, task in self._tasks.items())
        yield from self._groups.items()


_NONE = Ties(NO_WISHES, ())
