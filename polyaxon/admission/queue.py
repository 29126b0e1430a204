"""One round of admission: by priority, then fair share between projects, then age."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from polyaxon.admission.amounts import RUNNING, total
from polyaxon.admission.explanations import MAX_EXPLAINED, far_back, why_it_waits
from polyaxon.admission.ledger import Claim, Holder, Ledger, Shape
from polyaxon.admission.placement import Spot
from polyaxon.lifecycle.statuses import Condition

MAX_OVERTAKEN = 4
"""How many younger experiments may start before a project's first in line has room held back for it."""


@dataclass
class Round:
    admitted: dict[int, list[Spot]] = field(default_factory=dict)
    waiting: dict[int, Condition] = field(default_factory=dict)
    """In their order."""
    preempted: dict[int, int] = field(default_factory=dict)
    """Each holder that must go, and for whom."""
    overtaken: dict[int, int] = field(default_factory=dict)
    """The counts that have changed."""


def admit(empty: Ledger, holders: Sequence[Holder], claims: Iterable[Claim]) -> Round:
    """`empty` is the ledger without any experiment of ours."""
    return _Admission(empty, holders).run(claims)


class _Admission:
    def __init__(self, empty: Ledger, holders: Sequence[Holder]) -> None:
        self._empty, self._holders, self._round = empty, holders, Round()
        self._actual = empty.copy()
        for holder in holders:
            self._actual.take(holder)
        self._available = self._actual.copy()  # less what is held back for those further up
        self._capacity = total(empty.room.values())
        self._no_room: set[Shape] = set()
        self._no_victims: set[Shape] = set()
        self._possible: dict[Shape, bool] = {}
        self._shares: dict[int, float] = {}

    def run(self, claims: Iterable[Claim]) -> Round:
        started, blocked = [], []
        for claim in self._in_order(claims):
            if self._start(claim):
                started.append(claim)
                continue
            blocked.append(claim)
            if not self._make_room(claim) and _is_starving(claim) and self._is_possible(claim):
                self._available.hold_back(claim)
        self._explain(blocked, [*self._holders, *(Holder(claim, self._round.admitted[claim.id]) for claim in started)])
        self._count_overtaking(blocked, started)
        return self._round

    def _in_order(self, claims: Iterable[Claim]) -> Iterator[Claim]:
        """Lazily, because each start changes its project's share."""
        lines: defaultdict[int, deque[Claim]] = defaultdict(deque)
        for claim in sorted(claims, key=lambda claim: (-claim.priority, not _is_starving(claim), claim.id)):
            lines[claim.project].append(claim)
        heads = sorted((self._rank(line[0]), project) for project, line in lines.items())
        while heads:
            _, project = heapq.heappop(heads)
            yield lines[project].popleft()
            if lines[project]:
                heapq.heappush(heads, (self._rank(lines[project][0]), project))

    def _rank(self, claim: Claim) -> tuple[float, ...]:
        if _is_starving(claim):
            return -claim.priority, -1, -1, claim.id
        used = self._actual.used[claim.project]
        if claim.project not in self._shares:
            self._shares[claim.project] = max((self._share(name, amount) for name, amount in used.items()), default=0)
        return -claim.priority, self._shares[claim.project], used[RUNNING], claim.id

    def _share(self, name: str, used: int) -> float:
        # A quota's `gpu` is a node's `nvidia.com/gpu` or the like.
        capacity = sum(amount for resource, amount in self._capacity.items() if name in resource)
        return used / capacity if capacity else 0

    def _start(self, claim: Claim) -> bool:
        spots = None if claim.shape in self._no_room else self._available.fit(claim)
        if spots is None:
            self._no_room.add(claim.shape)
            return False
        self._round.admitted[claim.id] = spots
        self._shares.pop(claim.project, None)
        for ledger in (self._actual, self._available):
            ledger.take(Holder(claim, spots))
        return True

    def _make_room(self, claim: Claim) -> bool:
        """Preempts as few as will do, and only if the claim then fits. What they free is kept for it."""
        if claim.shape in self._no_victims:
            return False
        leaving = [h for h in self._holders if h.is_leaving or h.claim.id in self._round.preempted]
        victims = [h for h in self._holders if h.allows_preemption and h.claim.priority < claim.priority]
        victims = sorted((h for h in victims if h not in leaving), key=lambda h: (-h.claim.priority, h.claim.id))
        soon = self._available.copy()
        for holder in leaving + victims:
            soon.give_back(holder)
        spots = soon.fit(claim) if leaving or victims else None
        if spots is None:
            self._no_victims.add(claim.shape)
            return False
        for holder in victims:  # the most important and the oldest are spared first
            soon.take(holder)
            if (without := soon.fit(claim)) is None:
                soon.give_back(holder)
                self._round.preempted[holder.claim.id] = claim.id
            else:
                spots = without
        self._available.take(Holder(claim, spots))
        return True

    def _is_possible(self, claim: Claim) -> bool:
        """Nothing is held back for what could not start even if all our experiments ended."""
        if claim.shape not in self._possible:
            self._possible[claim.shape] = self._empty.fit(claim) is not None
        return self._possible[claim.shape]

    def _explain(self, blocked: Sequence[Claim], holders: Sequence[Holder]) -> None:
        """Each is behind the first that waits for the nodes, or for the same quota. That one is behind the holders."""
        first_in_line: dict[int | None, Claim] = {}
        lengths: Counter[int | None] = Counter()
        known: dict[tuple[Shape, bool], Condition] = {}
        for claim in blocked:
            line = claim.project if self._actual.over_quota(claim) else None
            ahead = first_in_line.setdefault(line, claim) if self._is_possible(claim) else claim
            lengths[line] += ahead is not claim
            if ahead is not claim and lengths[line] > MAX_EXPLAINED:
                self._round.waiting[claim.id] = far_back(for_quota=line is not None)
                continue
            if (key := (claim.shape, ahead is claim)) not in known:
                known[key] = why_it_waits(claim, self._actual, holders, None if ahead is claim else ahead)
            self._round.waiting[claim.id] = known[key]

    def _count_overtaking(self, blocked: Sequence[Claim], started: Sequence[Claim]) -> None:
        """Only for each project's first in line, or a long queue would soon undo fair share."""
        for first in {claim.project: claim for claim in reversed(blocked) if self._is_possible(claim)}.values():
            passed = sum(other.id > first.id and other.priority <= first.priority for other in started)
            if passed and not _is_starving(first):
                self._round.overtaken[first.id] = first.overtaken + passed


def _is_starving(claim: Claim) -> bool:
    return claim.overtaken >= MAX_OVERTAKEN
