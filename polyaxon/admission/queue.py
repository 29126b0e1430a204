"""Runs one round of admission, in the order of priority, then fair share between projects, then age."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from polyaxon.admission.amounts import RUNNING, total
from polyaxon.admission.explanations import MAX_EXPLAINED, deep_in_queue, wait_reason
from polyaxon.admission.ledger import AdmissionRequest, Allocation, Ledger, Shape
from polyaxon.admission.placement import Binding
from polyaxon.lifecycle.statuses import Condition

MAX_OVERTAKEN = 4
"""How many younger experiments may start before a project's first in line has room held back for it."""


@dataclass
class Round:
    admitted: dict[int, list[Binding]] = field(default_factory=dict)
    waiting: dict[int, Condition] = field(default_factory=dict)
    """Why each of the other entries waits, in the order of the queue."""
    preempted: dict[int, int] = field(default_factory=dict)
    """The id of each experiment to preempt, with the id of the one that it makes room for."""
    overtaken: dict[int, int] = field(default_factory=dict)
    """The new `overtaken` count of each entry whose count has changed."""


def admit(empty: Ledger, allocations: Sequence[Allocation], entries: Iterable[AdmissionRequest]) -> Round:
    """Decides which entries start, wait or preempt others. `empty` is the ledger with no experiment admitted."""
    return _Admission(empty, allocations).run(entries)


class _Admission:
    def __init__(self, empty: Ledger, allocations: Sequence[Allocation]) -> None:
        self._empty, self._allocations, self._round = empty, allocations, Round()
        self._actual = empty.copy()
        for allocation in allocations:
            self._actual.allocate(allocation)
        self._available = self._actual.copy()  # less what is held back for those further up
        self._capacity = total(empty.room.values())
        self._no_room: set[Shape] = set()
        self._no_victims: set[Shape] = set()
        self._possible: dict[Shape, bool] = {}
        self._shares: dict[int, float] = {}

    def run(self, entries: Iterable[AdmissionRequest]) -> Round:
        started, blocked = [], []
        for entry in self._in_order(entries):
            if self._start(entry):
                started.append(entry)
                continue
            blocked.append(entry)
            if not self._make_room(entry) and _is_starving(entry) and self._is_possible(entry):
                self._available.reserve(entry)
        new = [Allocation(entry, self._round.admitted[entry.id]) for entry in started]
        self._explain(blocked, [*self._allocations, *new])
        self._count_overtaking(blocked, started)
        return self._round

    def _in_order(self, entries: Iterable[AdmissionRequest]) -> Iterator[AdmissionRequest]:
        """Yields the entries in order of admission. It is lazy, because each start changes its project's share."""
        lines: defaultdict[int, deque[AdmissionRequest]] = defaultdict(deque)
        for entry in sorted(entries, key=lambda entry: (-entry.priority, not _is_starving(entry), entry.id)):
            lines[entry.project].append(entry)
        heads = sorted((self._rank(line[0]), project) for project, line in lines.items())
        while heads:
            _, project = heapq.heappop(heads)
            yield lines[project].popleft()
            if lines[project]:
                heapq.heappush(heads, (self._rank(lines[project][0]), project))

    def _rank(self, entry: AdmissionRequest) -> tuple[float, ...]:
        if _is_starving(entry):
            return -entry.priority, -1, -1, entry.id
        used = self._actual.used[entry.project]
        if entry.project not in self._shares:
            self._shares[entry.project] = max((self._share(name, amount) for name, amount in used.items()), default=0)
        return -entry.priority, self._shares[entry.project], used[RUNNING], entry.id

    def _share(self, name: str, used: int) -> float:
        # A quota's `gpu` is a node's `nvidia.com/gpu` or the like.
        capacity = sum(amount for resource, amount in self._capacity.items() if name in resource)
        return used / capacity if capacity else 0

    def _start(self, entry: AdmissionRequest) -> bool:
        bindings = None if entry.shape in self._no_room else self._available.fit(entry)
        if bindings is None:
            self._no_room.add(entry.shape)
            return False
        self._round.admitted[entry.id] = bindings
        self._shares.pop(entry.project, None)
        for ledger in (self._actual, self._available):
            ledger.allocate(Allocation(entry, bindings))
        return True

    def _make_room(self, entry: AdmissionRequest) -> bool:
        """Preempts as few experiments as make the entry fit, if any do, and reserves what they free for it."""
        if entry.shape in self._no_victims:
            return False
        leaving = [one for one in self._allocations if one.is_leaving or one.entry.id in self._round.preempted]
        victims = [one for one in self._allocations if one.allows_preemption and one.entry.priority < entry.priority]
        victims = [one for one in victims if one not in leaving]
        victims.sort(key=lambda one: (-one.entry.priority, one.entry.id))
        soon = self._available.copy()
        for allocation in leaving + victims:
            soon.release(allocation)
        bindings = soon.fit(entry) if leaving or victims else None
        if bindings is None:
            self._no_victims.add(entry.shape)
            return False
        for allocation in victims:  # the most important and the oldest are spared first
            soon.allocate(allocation)
            if (without := soon.fit(entry)) is None:
                soon.release(allocation)
                self._round.preempted[allocation.entry.id] = entry.id
            else:
                bindings = without
        self._available.allocate(Allocation(entry, bindings))
        return True

    def _is_possible(self, entry: AdmissionRequest) -> bool:
        """Says whether the entry could start if all our experiments ended. If not, nothing is reserved for it."""
        if entry.shape not in self._possible:
            self._possible[entry.shape] = self._empty.fit(entry) is not None
        return self._possible[entry.shape]

    def _explain(self, blocked: Sequence[AdmissionRequest], allocations: list[Allocation]) -> None:
        """Says why each entry waits: for the first in line for the nodes or its quota, or else for running ones."""
        first_in_line: dict[int | None, AdmissionRequest] = {}
        lengths: Counter[int | None] = Counter()
        known: dict[tuple[Shape, bool], Condition] = {}
        for entry in blocked:
            line = entry.project if self._actual.over_quota(entry) else None
            ahead = first_in_line.setdefault(line, entry) if self._is_possible(entry) else entry
            lengths[line] += ahead is not entry
            if ahead is not entry and lengths[line] > MAX_EXPLAINED:
                self._round.waiting[entry.id] = deep_in_queue(for_quota=line is not None)
                continue
            if (key := (entry.shape, ahead is entry)) not in known:
                known[key] = wait_reason(entry, self._actual, allocations, None if ahead is entry else ahead)
            self._round.waiting[entry.id] = known[key]

    def _count_overtaking(self, blocked: Sequence[AdmissionRequest], started: Sequence[AdmissionRequest]) -> None:
        """Counts how often each project's first in line is overtaken. Counting all would soon undo fair share."""
        for first in {entry.project: entry for entry in reversed(blocked) if self._is_possible(entry)}.values():
            passed = sum(other.id > first.id and other.priority <= first.priority for other in started)
            if passed and not _is_starving(first):
                self._round.overtaken[first.id] = first.overtaken + passed


def _is_starving(entry: AdmissionRequest) -> bool:
    return entry.overtaken >= MAX_OVERTAKEN
