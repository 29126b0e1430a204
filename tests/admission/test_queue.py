from collections import Counter

from hypothesis import assume, given
from hypothesis import strategies as st

from polyaxon.admission.queue import MAX_OVERTAKEN
from tests.admission.world import World

clusters = st.lists(st.integers(1, 4), min_size=1, max_size=3)
gangs = st.lists(st.integers(1, 3), min_size=1, max_size=3)
quotas = st.dictionaries(st.integers(0, 2), st.dictionaries(st.sampled_from(["gpu", "running"]), st.integers(1, 6)))
submissions = st.tuples(gangs, st.integers(0, 2), st.integers(0, 2), st.booleans())


@given(clusters, quotas, st.integers(0, 2), st.lists(st.one_of(st.lists(submissions, max_size=4), st.integers(0, 9))))
def test_no_node_and_no_quota_is_ever_overcommitted(sizes, limits, foreign, events):
    world = World(*sizes, quotas=limits, others={"node-0": Counter(gpu=foreign)})
    for event in events:
        if isinstance(event, list):
            for gang, project, priority, preemptible in event:
                world.submit(*gang, project=project, priority=priority, preemptible=preemptible)
        elif world.allocations:
            world.end(sorted(world.allocations)[event % len(world.allocations)])

        for victim, preemptor in world.round().preempted.items():
            assert victim in world.preemptible
            assert world.allocations[victim].entry.priority < world.waiting[preemptor].priority

        on_nodes, in_projects = Counter(), Counter()
        for allocation in world.allocations.values():
            assert sorted(binding.job for binding in allocation.bindings) == [
                demand.jobs[0] for demand in allocation.entry.demands
            ]
            in_projects[allocation.entry.project, "running"] += 1
            for binding in allocation.bindings:
                on_nodes[binding.node.name] += binding.amounts["gpu"]
                in_projects[allocation.entry.project, "gpu"] += binding.amounts["gpu"]
        room = [max(sizes[0] - foreign, 0), *sizes[1:]]
        assert all(on_nodes[f"node-{number}"] <= size for number, size in enumerate(room))
        assert all(in_projects[project, name] <= n for project in limits for name, n in limits[project].items())


@given(clusters, quotas, gangs, st.lists(st.integers(0, 2), min_size=1, max_size=5))
def test_an_endless_stream_of_small_work_starves_no_gang(sizes, limits, gang, projects):
    world = World(*sizes, quotas=limits)
    for number in range(sum(sizes)):
        world.submit(1, project=projects[number % len(projects)])
    world.round()
    large = world.submit(*gang)
    assume(world.empty.fit(world.waiting[large]) is not None)

    # Only the oldest job ends each round, and more than one takes its place in line.
    for number in range(4 * (sum(sizes) + MAX_OVERTAKEN)):
        for _ in range(2):
            world.submit(1, project=projects[number % len(projects)])
        if large in world.round().admitted:
            return
        world.end(min(world.allocations))
    raise AssertionError("it never started")


def test_a_gang_waits_whole_and_says_why_in_numbers():
    world = World(2, 2)
    first, second, third = (world.submit(1, 1, 1) for _ in range(3))

    decided = world.round()

    assert list(decided.admitted) == [first]
    assert decided.waiting[second].message == "needs 3 gpu; 1 of 4 is free; behind #1"
    assert decided.waiting[third].message == "needs 3 gpu; 1 of 4 is free; behind #2"


def test_fragments_and_quotas_are_named_as_such():
    world = World(3, 3, quotas={1: {"gpu": 2}, 2: {"running": 1}})
    world.start(2, project=1), world.start(2, project=2)
    whole, over, another = world.submit(2), world.submit(1, project=1), world.submit(1, project=2)

    waiting = world.round().waiting

    assert waiting[whole].message.startswith("needs 2 gpu; 2 of 6 are free, but no one node has room for worker-0")
    assert waiting[over].message == "needs 1 gpu; 0 of 2 are free in the project's quota; behind #1"
    assert (
        waiting[another].message == "the project runs 1 of the 1 experiments that its quota allows at once; behind #2"
    )


def test_priority_comes_first_then_fair_share_then_age():
    world = World(5)
    busy = [world.submit(1, project=1) for _ in range(4)]
    idle = [world.submit(1, project=2) for _ in range(2)]
    urgent = world.submit(1, project=1, priority=1)

    assert list(world.round().admitted) == [urgent, idle[0], busy[0], idle[1], busy[1]]


def test_small_work_fills_a_gap_until_the_gang_has_been_overtaken_enough():
    world = World(4)
    world.start(3)
    large = world.submit(4)
    for _ in range(MAX_OVERTAKEN):
        world.end(world.start(1))

    small = world.submit(1)

    assert world.round().waiting[small].message == f"needs 1 gpu; 1 of 4 is free; behind #{large}"


def test_what_can_never_start_holds_nobody_up():
    world = World(4, others={"node-0": Counter(gpu=1)})
    world.submit(4)

    for _ in range(3 * MAX_OVERTAKEN):
        world.end(world.start(1))
    assert list(world.waiting) == [1]


def test_preemption_takes_the_fewest_and_least_important_and_keeps_their_room():
    world = World(4)
    world.start(1, priority=1, preemptible=True), world.start(1)
    older, younger = world.start(1, preemptible=True), world.start(1, preemptible=True)
    urgent = world.submit(2, priority=5)

    assert world.round().preempted == {older: urgent, younger: urgent}
    world.end(younger)
    assert world.round().admitted == {}
    assert world.round().preempted == {}
    world.end(older)
    assert list(world.round().admitted) == [urgent]


def test_nobody_is_preempted_in_vain():
    world = World(2)
    world.start(1, preemptible=True), world.start(1)
    world.submit(2, priority=5)

    assert world.round().preempted == {}


def test_a_quota_that_was_lowered_below_a_waiting_gang_is_named():
    world = World(4, quotas={0: {"gpu": 1}})
    pk = world.submit(2)

    assert world.round().waiting[pk].message.endswith("the project's quota is 1; it cannot start until that is raised")


def test_a_start_changes_only_the_messages_at_the_front_of_a_long_line():
    world = World(1)
    running = world.start(1)
    *_, last = (world.submit(1) for _ in range(1000))
    impossible = world.submit(2)
    before = world.round().waiting

    world.end(running)
    after = world.round().waiting

    assert sum(after[pk] != before[pk] for pk in after) == 101
    assert after[last].message == "behind more than 100 others that wait for room"
    assert after[impossible].message.startswith("needs 2 gpu; 0 of 1 are free")
