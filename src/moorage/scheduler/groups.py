"""The groups of users whose pods state none, as the `usergroupresolver` last gave them.

Only applications without a stamp ask, so nothing here bears on what has started. An answer is asked for again
when it expires, and serves until the new one comes or the resolver is known to be out. In an outage one
lookup at a time probes for its end.
"""

from moorage.model.backoff import backoff_seconds
from moorage.model.containers import Backlog, Heap
from moorage.model.lookups import Answer, Lookup, Resolver
from moorage.scheduler.refusals import GroupsPending, GroupsUnknown

KEEP_SECONDS = 300.0
KEEP_PROBLEM_SECONDS = 30.0
# Of users whom no application is waiting on.
MAX_IDLE_USERS = 10_000
MAX_USER_LENGTH = 256
AT_ONCE = 4

Groups = tuple[str, ...]


class GroupCache:
    def __init__(self, stale: Backlog[str]) -> None:
        """`stale` is given the applications whose user's groups have changed."""
        self._stale = stale
        self.resolver: Resolver = ""
        self.outage = ""
        # Applications that run already, and cannot be charged for good until an answer that is on its way.
        self.misplaced: set[str] = set()
        self._answers: dict[str, Answer] = {}
        self._expiries: Heap[str] = Heap()
        self._idle: Backlog[str] = Backlog()
        self._users: dict[str, str] = {}
        self._apps: dict[str, dict[str, None]] = {}
        self._due: Backlog[str] = Backlog()
        self._asked: set[Lookup] = set()
        self._failures = 0
        self._probe_at = 0.0

    def __len__(self) -> int:
        return len(self._answers)

    def use(self, resolver: Resolver) -> None:
        """The caller has every application defined anew."""
        if resolver == self.resolver:
            return
        for app in list(self._users):
            self.leave(app)
        for user in list(self._answers):
            self._drop(user)
        self.resolver, self.outage, self._failures = resolver, "", 0

    def known(self, user: str) -> Groups:
        answer = self._answers.get(user)
        return answer.groups if answer else ()

    def follow(self, app: str, user: str, *, running: bool) -> Groups | GroupsUnknown:
        """Return the user's groups, and mark the application as stale whenever that answer changes."""
        if self._users.get(app) != user:
            self.leave(app)
        if len(user) > MAX_USER_LENGTH:
            return GroupsUnknown(self.resolver, user, f"the name is longer than {MAX_USER_LENGTH} characters")
        self._users[app] = user
        self._apps.setdefault(user, {})[app] = None
        self._idle.discard(user)
        self.misplaced.discard(app)
        if answer := self._answers.get(user):
            return GroupsUnknown(self.resolver, user, answer.problem) if answer.problem else answer.groups
        if Lookup(self.resolver, user) not in self._asked:
            self._due.add(user)
        if self.outage:
            return GroupsUnknown(self.resolver, user, self.outage)
        if running:
            self.misplaced.add(app)
        return GroupsPending(self.resolver, user, "its answer is on the way")

    def leave(self, app: str) -> None:
        user = self._users.pop(app, None)
        if user is None:
            return
        self.misplaced.discard(app)
        del self._apps[user][app]
        if not self._apps[user]:
            del self._apps[user]
            self._due.discard(user)
            self._shelve(user)

    def lookups(self, now: float) -> list[Lookup]:
        for user in self._expiries.pop_until(now):
            if user in self._apps:
                self._due.add(user)
            if self.outage or user not in self._apps:
                self._drop(user)
        lookups = []
        while (when := self._next_start()) is not None and when <= now:
            lookups.append(Lookup(self.resolver, self._due.take()))
            self._asked.add(lookups[-1])
        return lookups

    def looked_up(self, answer: Answer, now: float) -> None:
        self._asked.discard(answer.lookup)
        if answer.lookup.resolver != self.resolver:
            return
        user = answer.lookup.user
        self._set_outage(answer.problem if answer.outage else "")
        if answer.outage:
            self._failures += not self._asked
            self._probe_at = now + backoff_seconds(self._failures)
            if user in self._apps:
                self._due.add(user)
            return
        if answer != self._answers.get(user):
            self._stale.extend(self._apps.get(user, ()))
        self._answers[user], self._failures = answer, 0
        self._expiries.set(user, now + (KEEP_PROBLEM_SECONDS if answer.problem else KEEP_SECONDS))
        if user not in self._apps:
            self._shelve(user)

    def next_lookup(self) -> float | None:
        start = self._next_start()
        if not self._expiries:
            return start
        expiry: float = self._expiries.first_rank()
        return expiry if start is None else min(start, expiry)

    def _next_start(self) -> float | None:
        if not self._due or len(self._asked) >= (1 if self.outage else AT_ONCE):
            return None
        return self._probe_at if self.outage else 0.0

    def _set_outage(self, problem: str) -> None:
        if problem == self.outage:
            return
        self.outage = problem
        for user, apps in self._apps.items():
            if problem and user not in self._expiries:
                self._drop(user)
            if user not in self._answers:
                self._stale.extend(apps)

    def _shelve(self, user: str) -> None:
        if user not in self._expiries:
            self._drop(user)
            return
        self._idle.add(user)
        if len(self._idle) > MAX_IDLE_USERS:
            self._drop(self._idle.take())

    def _drop(self, user: str) -> None:
        self._expiries.discard(user)
        self._idle.discard(user)
        if self._answers.pop(user, None):
            self._stale.extend(self._apps.get(user, ()))
