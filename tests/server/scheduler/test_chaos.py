"""A hundred experiments, some pipelines and two schedules while the platform's parts are killed.

POLYAXON_TEST_CHAOS=long runs more and harder rounds.
"""

import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from polyaxon.client import Unreachable
from tests.rig.waiting import wait_until
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.disruptive, pytest.mark.timeout(1800), pytest.mark.extended]

IS_LONG = os.environ.get("POLYAXON_TEST_CHAOS") == "long"
SEEDS = range(5 if IS_LONG else 1)
FAULTS = 40 if IS_LONG else 12
LINES = 100 if IS_LONG else 20
EXPERIMENTS = 100
PIPELINES_OF_A_SHAPE = 6 if IS_LONG else 3
AT_ONCE = 16

# The pauses spread each log over several of the platform's deaths.
WORK = f"""
    echo "$POLYAXON_ATTEMPT ${{RANK:-0}}" >> "$POLYAXON_RUN_OUTPUTS_PATH/starts"
    for line in $(seq {LINES}); do echo $line; sleep 0.1; done
"""


@dataclass(frozen=True)
class Case:
    ending: str
    status: str
    workers: int = 0
    attempts: int = 1
    as_step: dict = field(default_factory=dict)
    """The keys that place it in a pipeline."""
    items: int = 0

    @property
    def file(self):
        return polyaxonfile(WORK + self.ending, workers=self.workers, environment={"max_restarts": self.attempts - 1})


@dataclass(frozen=True)
class Pipeline:
    status: str
    steps: dict[str, Case]

    @property
    def file(self):
        steps = {name: json.loads(case.file) | case.as_step for name, case in self.steps.items()}
        return json.dumps({"version": 1, "kind": "pipeline", "steps": steps})


CASES = [
    *[Case("true", "succeeded")] * 4,
    Case("true", "succeeded", workers=1),
    Case("exit 3", "failed"),
    Case("[ $POLYAXON_ATTEMPT = 2 ]", "succeeded", attempts=2),
    Case("sleep 3000", "stopped"),
]

# A step that refers to a file fails if it is started before the step that writes it has ended.
CHAIN = {
    "first": Case('touch "$POLYAXON_RUN_OUTPUTS_PATH/done"', "succeeded"),
    "gang": Case("test -e {{ steps.first.outputs.done }}", "succeeded", workers=1),
    "retried": Case("[ $POLYAXON_ATTEMPT = 2 ]", "succeeded", attempts=2, as_step={"needs": "gang"}),
}
FAN_OUT = {
    "list": Case('seq 3 > "$POLYAXON_RUN_OUTPUTS_PATH/numbers"', "succeeded"),
    "each": Case(
        'printf {{ item }} > "$POLYAXON_RUN_OUTPUTS_PATH/number"',
        "succeeded",
        as_step={"for_each": "{{ steps.list.outputs.numbers }}"},
        items=3,
    ),
    "gather": Case("cat {{ steps.each.outputs.number }} | grep -qx 123", "succeeded"),
}
FAILURE = {
    "fails": Case("exit 3", "failed"),
    "never": Case("true", "skipped", as_step={"needs": "fails"}),
    "report": Case(
        "[ {{ steps.fails.status }} = failed ]", "succeeded", as_step={"needs": "never", "trigger": "all_done"}
    ),
}
PIPELINES = [Pipeline("succeeded", CHAIN), Pipeline("succeeded", FAN_OUT), Pipeline("failed", FAILURE)]

FIRING = Case('echo "{{ schedule.number }} {{ schedule.due_at }}" > "$POLYAXON_RUN_OUTPUTS_PATH/due"', "succeeded")
ENDLESS = {"every": 1}
"""It is due more often than a run or a restart takes, so it skips and misses firings."""
COUNTED = {"every": 20 if IS_LONG else 6, "count": 12, "overlap": "allow", "catch_up": "all"}
"""It must start a run for every due time."""


@pytest.mark.cluster
@pytest.mark.services
@pytest.mark.parametrize("seed", SEEDS)
def test_production_loses_nothing(own_platform, postgres, redis, seed):
    platform = own_platform("kubernetes", production=True)

    def kill(part):
        platform.kill_part(part)
        platform.start_part(part)

    def restart_postgres():
        postgres.stop()
        postgres.start()

    faults = [*(partial(kill, part) for part in platform.commands), redis.flush, restart_postgres]
    Storm(platform, random.Random(seed)).weather(faults)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_embedded_server_loses_nothing(own_platform, seed):
    platform = own_platform()

    def kill():
        platform.kill_server()
        platform.cli("server", "start")

    Storm(platform, random.Random(seed)).weather([kill])


class Storm:
    def __init__(self, platform, chance):
        self.platform, self.chance, self.client = platform, chance, platform.client
        self.project = self.client.me()["default_project"]
        self.cases = chance.choices(CASES, k=EXPERIMENTS) + PIPELINES * PIPELINES_OF_A_SHAPE
        chance.shuffle(self.cases)
        self.accepted = {}

    def weather(self, faults):
        """Every kind of fault strikes, each when a seeded number of experiments has been accepted."""
        schedule = (faults * FAULTS)[:FAULTS]
        self.chance.shuffle(schedule)
        moments = sorted(self.chance.sample(range(1, len(self.cases)), FAULTS))
        endless, counted = (self._submit_schedule(timetable) for timetable in (ENDLESS, COUNTED))
        with ThreadPoolExecutor(AT_ONCE) as users:
            ends = users.map(self._see_through, self.cases)
            for moment, fault in zip(moments, schedule, strict=True):
                wait_until(lambda moment=moment: len(self.accepted) >= moment, f"submission {moment}", timeout=300)
                fault()
            list(ends)
        self._wind_down(endless)
        assert self.client.wait(counted)["status"] == "succeeded"

        assert len(self.accepted) == len(self.cases)
        runs = [endless, counted, *self.accepted]
        for pk, case in self.accepted.items():
            if isinstance(case, Pipeline):
                runs += self._check_pipeline(pk, case)
            else:
                self._check(pk, case)
        runs += self._check_schedule(endless) + self._check_schedule(counted)
        assert self.client.get(endless)["schedule"]["counts"]["started"] > 1
        assert self.client.get(counted)["schedule"]["counts"] == {"started": COUNTED["count"]}
        assert sorted(e["id"] for e in self.client.experiments()) == sorted(runs)
        assert self.platform.leftovers() == []

    def _submit_schedule(self, timetable):
        return self.client.submit(self.project, json.dumps(json.loads(FIRING.file) | {"schedule": timetable}))["id"]

    def _wind_down(self, schedule):
        """Stops it once it has dealt with every due time so far, and with no run under way, which that would stop."""
        now = datetime.now(UTC)

        def latest():
            return insist(lambda: next(self.client.firings(schedule)))

        wait_until(lambda: datetime.fromisoformat(latest()["last_due_at"]) > now, "a due time after the storm")
        self.client.suspend(schedule)
        self.platform.until(schedule, lambda seen: seen["status"] == "suspended")
        for run in list(self.client.experiments(group=schedule)):
            self.client.wait(run["id"])
        self.client.stop(schedule)
        self.client.wait(schedule)

    def _see_through(self, case):
        pk = self.client.submit(self.project, case.file)["id"]
        self.accepted[pk] = case
        if case.status == "stopped":
            pages = self.client.log_pages(pk, follow=True)
            next(line for page in pages for line in page["results"] if line["text"] == str(LINES))
            insist(lambda: self.client.stop(pk))
        self.client.wait(pk)

    def _check(self, pk, case):
        experiment = self.client.get(pk)
        assert (experiment["status"], experiment["attempt"]) == (case.status, case.attempts), experiment
        starts = Counter((self.platform.outputs(pk) / "starts").read_text().splitlines())
        assert starts == {f"{a + 1} {rank}": 1 for a in range(case.attempts) for rank in range(case.workers + 1)}
        for job in experiment["jobs"]:
            pages = self.client.log_pages(pk, job=job["name"], attempt=job["attempt"])
            lines = [line["text"] for page in pages for line in page["results"]]
            assert lines == [str(number + 1) for number in range(LINES)], job

    def _check_pipeline(self, pk, pipeline):
        """Returns the runs of its steps."""
        steps, runs = self.client.steps(pk), []
        assert self.client.get(pk)["status"] == pipeline.status, steps
        assert {step["name"]: step["status"] for step in steps} == {
            name: case.status for name, case in pipeline.steps.items()
        }
        for step in steps:
            case = pipeline.steps[step["name"]]
            assert len(step["items"] or []) == case.items
            for run in [] if case.status == "skipped" else step["items"] or [step]:
                self._check(run["experiment"], case)
                runs.append(run["experiment"])
        return runs

    def _check_schedule(self, pk):
        """Returns the runs that it has started."""
        schedule, due_times, runs = self.client.get(pk), [], []
        every = timedelta(seconds=schedule["schedule"]["every"])
        for firing in sorted(self.client.firings(pk), key=lambda firing: firing["id"]):
            first, last = (datetime.fromisoformat(firing[key]) for key in ("due_at", "last_due_at"))
            due_times += [first + every * turn for turn in range(firing["count"])]
            assert due_times[-1] == last, firing
            if firing["outcome"] == "started":
                runs.append(run := firing["run"]["id"])
                self._check(run, FIRING)
                number, due_at = (self.platform.outputs(run) / "due").read_text().split()
                assert (int(number), datetime.fromisoformat(due_at)) == (len(runs), last.replace(microsecond=0))
                assert firing["count"] == 1
            else:
                assert (firing["outcome"], firing["run"]) in [("skipped", None), ("missed", None)], firing
        began = datetime.fromisoformat(schedule["created_at"])
        assert due_times == [began + every * turn for turn in range(len(due_times))]
        return runs


def insist(request):
    def answer():
        try:
            return [request()]
        except Unreachable:
            return None

    return wait_until(answer, "the API", timeout=120)[0]
