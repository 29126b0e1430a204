"""A hundred experiments while the platform's parts are killed. POLYAXON_TEST_CHAOS=long runs more and harder rounds."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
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

    @property
    def file(self):
        return polyaxonfile(WORK + self.ending, workers=self.workers, environment={"max_restarts": self.attempts - 1})


CASES = [
    *[Case("true", "succeeded")] * 4,
    Case("true", "succeeded", workers=1),
    Case("exit 3", "failed"),
    Case("[ $POLYAXON_ATTEMPT = 2 ]", "succeeded", attempts=2),
    Case("sleep 3000", "stopped"),
]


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
        self.cases = chance.choices(CASES, k=EXPERIMENTS)
        self.accepted = {}

    def weather(self, faults):
        """Every kind of fault strikes, each when a seeded number of experiments has been accepted."""
        schedule = (faults * FAULTS)[:FAULTS]
        self.chance.shuffle(schedule)
        with ThreadPoolExecutor(AT_ONCE) as users:
            ends = users.map(self._see_through, self.cases)
            for moment, fault in zip(sorted(self.chance.sample(range(1, EXPERIMENTS), FAULTS)), schedule, strict=True):
                wait_until(lambda moment=moment: len(self.accepted) >= moment, f"submission {moment}", timeout=300)
                fault()
            list(ends)

        assert sorted(e["id"] for e in insist(lambda: list(self.client.experiments()))) == sorted(self.accepted)
        assert len(self.accepted) == EXPERIMENTS
        for pk, case in self.accepted.items():
            self._check(pk, case)
        assert self.platform.leftovers() == []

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


def insist(request):
    def answer():
        try:
            return [request()]
        except Unreachable:
            return None

    return wait_until(answer, "the API", timeout=120)[0]
