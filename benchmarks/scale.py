"""1,000 running jobs and 10,000 queued experiments, on the real API server and scheduler with stand-in nodes."""

import re
import resource
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks.on_cluster import api_of, installation
from benchmarks.results import Result, seconds
from benchmarks.stand_ins import GPUS, SELECTOR, StandIns
from tests.rig.waiting import wait_until
from tests.support.platform import polyaxonfile
from tests.support.production import Production

JOBS, QUEUED, NODES = 1_000, 10_000, 10
GANG = GPUS
GANGS_AT_ONCE = 15
"""The API server shares the machine. Once it falls behind, messages that are sent again pile up before the worker."""
PAGE = 100
REQUESTS = 100
REST = 30
"""Seconds; the longest period of the platform's chores but for one."""
PATIENCE = 900
CALLS = re.compile(
    r'^apiserver_request_total{.*,resource="(\w+)",scope="\w*",subresource="(\w*)",verb="(\w+)".*} (\S+)$', re.M
)


class AtRest(NamedTuple):
    calls: float
    threads: float
    connections: float


def measure(folder: Path) -> Iterator[Result]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        installation(folder) as platform,
        (nodes := StandIns(platform, NODES)).joined(),
        psycopg.connect(platform.env["POLYAXON_DATABASE_URL"], autocommit=True) as database,
    ):
        load = Load(platform, nodes, database)
        load.run(GANG, resources={"gpu": {"limits": 1}})  # so all that asks for a GPU waits
        load.timed_requests()  # the first are slow
        idle = load.timed_requests()
        load.run(JOBS // 10)
        load.queue(QUEUED // 10)
        few = load.at_rest()
        load.run(JOBS)
        short = load.admission_pass()
        load.queue(QUEUED)
        many, long, busy = load.at_rest(), load.admission_pass(), load.timed_requests()
        load.check()

    under_load, tenth = f"{JOBS:,} jobs running and {QUEUED:,} experiments queued", "a tenth of both"
    yield Result(f"List {PAGE} experiments, with {under_load}", busy[0], "idle", idle[0], "ms", at_most=2)
    yield Result("Submit, under that load", busy[1], "idle", idle[1], "ms", at_most=2)
    yield Result(f"Calls to Kubernetes in {REST} s, under that load", many.calls, tenth, few.calls, "", at_most=1.25)
    yield Result("Threads, under that load", many.threads, tenth, few.threads, "", at_most=1.25)
    yield Result("Database connections, under that load", many.connections, tenth, few.connections, "", at_most=1.25)
    for work, ours, theirs in zip(
        ["A round of admission", "The same without its cluster snapshot"], long, short, strict=True
    ):
        yield Result(f"{work}, {QUEUED:,} queued", ours, f"{QUEUED // 10:,} queued", theirs, "ms", at_most=10)


class Load:
    def __init__(self, platform: Production, nodes: StandIns, database: psycopg.Connection[Any]) -> None:
        self._platform, self._nodes, self._database, self._client = platform, nodes, database, platform.client
        self._project, self._running = self._client.me()["default_project"], 0

    def run(self, jobs: int, **environment: object) -> None:
        """Until so many run in all."""
        each = {"node_selector": SELECTOR, **environment}
        replicas = {"n_workers": GANG - 1, "default_worker": each}
        content = polyaxonfile("true", workers=GANG - 1, environment=each | {"replicas": replicas})
        while self._running < jobs:
            for _ in range(min(GANGS_AT_ONCE, (jobs - self._running) // GANG)):
                self._client.submit(self._project, content)
                self._running += GANG
            wait_until(lambda: self._count("status = 'running'") * GANG == self._running, "the jobs", PATIENCE)
        wait_until(lambda: self._nodes.open_logs == jobs, "a stream of each log", PATIENCE)

    def queue(self, length: int) -> None:
        """Until so many wait in all. Submitting each would take minutes, so most are copies of the last one's rows."""
        last = self._submit()
        self._until_settled()
        self._copy(
            "experiment",
            f"id = {last}",
            f"generate_series(1, {length - self._queued}) AS copy",
            uuid="gen_random_uuid()",
            idempotency_key="''",
        )
        copies = f"(SELECT id AS copy FROM experiments_experiment WHERE id > {last}) AS copies"
        for table in ("job", "historyentry", "queueentry"):
            self._copy(table, f"experiment_id = {last}", copies, experiment_id="copy")
        self._database.execute("ANALYZE")
        # The worker reads each spec once. It has done so when it explains one more.
        self._client.stop(last)
        self._platform.end_of(last)
        self._submit()
        self._until_settled()

    def timed_requests(self) -> tuple[float, float]:
        """The mean milliseconds of a list and of a submission. What is submitted is then stopped."""
        submitted: list[int] = []
        submitting = [seconds(lambda: submitted.append(self._submit())) for _ in range(REQUESTS)]
        self._until_settled()
        for pk in submitted:
            self._client.stop(pk)
        self._until_settled()
        listing = []
        for _ in range(REQUESTS):
            listing.append(seconds(self._list))
            time.sleep(0.05)  # so that they meet the chores, which come every 5 s
        return statistics.mean(listing) * 1000, statistics.mean(submitting) * 1000

    def at_rest(self) -> AtRest:
        before = self._calls()
        time.sleep(REST)
        threads = sum(psutil.Process(part.pid).num_threads() for part in self._platform.processes.values())
        connections = self._one("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()")
        return AtRest(self._calls() - before, threads, connections)

    def admission_pass(self) -> list[float]:
        program = f"from benchmarks.admission_pass import main; main({self._queued})"
        return [float(word) * 1000 for word in self._platform.manage("shell", "--no-imports", "-c", program).split()]

    def check(self) -> None:
        sampled = self._one("SELECT count(*) FROM experiments_job WHERE status = 'running' AND peak_cpu > 0")
        assert (sampled, self._nodes.open_logs, self._queued) == (JOBS, JOBS, QUEUED)

    @property
    def _queued(self) -> int:
        return self._count("reason = 'waiting_for_resources'")

    def _submit(self) -> int:
        environment = {"node_selector": SELECTOR, "resources": {"gpu": {"limits": 1}}}
        return int(self._client.submit(self._project, polyaxonfile("true", environment=environment))["id"])

    def _list(self) -> None:
        assert len(next(self._client.experiment_pages(self._project, limit=PAGE))["results"]) == PAGE

    def _until_settled(self) -> None:
        unsettled = (
            "status <> 'stopped' AND (desired_state <> 'run' OR reason NOT IN ('started', 'waiting_for_resources'))"
        )
        wait_until(lambda: not self._count(unsettled), "the queue to settle", PATIENCE)

    def _calls(self) -> float:
        """As the API server counts them. Nothing else in the cluster asks for these more than now and then."""
        counted = CALLS.findall(api_of(self._platform).call("GET", "/metrics").decode())
        assert counted
        return sum(
            float(count)
            for name, part, verb, count in counted
            if verb != "WATCH"
            and (
                name in ("pods", "services", "configmaps", "secrets")
                or (name == "nodes" and (part == "proxy" or verb == "LIST"))
            )
        )

    def _copy(self, model: str, which: str, copies: str, **own: str) -> None:
        table = f"experiments_{model}"
        names = [column.name for column in self._database.execute(f"SELECT * FROM {table} LIMIT 0").description or ()]
        values = {f'"{name}"': own.get(name, f'"{name}"') for name in names if name != "id"}
        selection = f"SELECT {', '.join(values.values())} FROM {table}, {copies} WHERE {which}"
        self._database.execute(f"INSERT INTO {table} ({', '.join(values)}) {selection}")

    def _count(self, which: str) -> int:
        return self._one(f"SELECT count(*) FROM experiments_experiment WHERE {which}")

    def _one(self, query: str) -> int:
        [(number,)] = self._database.execute(query).fetchall()
        return int(number)
