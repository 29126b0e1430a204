"""From a logging call to the stored point: in jobs on both backends, and in scripts outside."""

import shlex
import textwrap
import uuid

import psutil
import pytest
from click.testing import CliRunner

from polyaxon.cli.commands.metrics import metrics
from tests.rig.waiting import wait_until
from tests.tracking import scripts

COUNT = 100_000
# `between` lets the test kill the server after the first part, and start it again after the second.
IN_THREE_PARTS = """
for part, steps in enumerate([range(40_000), range(40_000, 70_000), range(70_000, 100_000)]):
    for step in steps:
        tracking.log_metrics(step=step, loss=step / 8)
    if part < 2:
        between(part)
"""
THROUGH_FILES = """
def between(part):
    open(f"{tracking.get_outputs_path()}/logged-{part}", "w").close()
    while not os.path.exists(f"{tracking.get_outputs_path()}/go-{part}"):
        time.sleep(0.02)
"""


def points(platform, pk, name, *fields):
    return [tuple(point[field] for field in fields) for point in platform.client.metrics(pk).get(name, [])]


def outside(platform):
    assert platform.client
    return {"POLYAXON_HOME": platform.home.path}


def from_afar(platform, home):
    url = platform.client.url  # which starts the server
    return {"POLYAXON_HOME": home, "POLYAXON_HOST": url, "POLYAXON_TOKEN": platform.home.token_file.read_text()}


def find(platform, name):
    runs = platform.client.experiments()
    return next((platform.get(run["id"]) for run in runs if run["name"] == name), None)


def test_a_job_tracks_with_nothing_installed_and_replicas_and_attempts_stay_apart(platform):
    script = """
        import os, sys, time
        from polyaxon import tracking
        from polyaxon_client.tracking import Experiment
        hooks, own, library = os.environ["PYTHONPATH"].split(":")
        assert hooks.endswith("/startup") and own == "/mine" and not hasattr(sys.modules["polyaxon"], "__version__")
        attempt, rank = int(os.environ["POLYAXON_ATTEMPT"]), int(os.environ["RANK"])
        tracking.log_metrics(loss=10 * attempt + rank, odd=float("nan"), far=float("-inf"))
        Experiment().log_params(lr=0.1)
        tracking.log_tags(tracking.get_task_info()["type"])
        open(f"{tracking.get_outputs_path()}/{attempt}-{rank}", "w").close()
        while not os.path.exists(f"{tracking.get_outputs_path()}/{attempt}-{1 - rank}"):
            time.sleep(0.02)
        os._exit(attempt == 1 and rank == 1)
    """
    options = {"environment": {"max_restarts": 1}, "build": {"env_vars": [["PYTHONPATH", "/mine"]]}}
    run = platform.run(f"python -S -c {shlex.quote(textwrap.dedent(script))}", workers=1, **options)

    assert (run["status"], run["metrics"]) == ("succeeded", {"loss": 20, "odd": "NaN", "far": "-Infinity"})
    assert run["params"] == {"lr": 0.1}
    assert sorted(run["tags"]) == ["master", "worker"]
    assert points(platform, run["id"], "loss", "attempt", "job", "step", "value") == [
        (1, "master-0", 0, 10),
        (1, "worker-0", 0, 11),
        (2, "master-0", 1, 20),
        (2, "worker-0", 1, 21),
    ]
    said = (
        CliRunner()
        .invoke(
            metrics,
            [str(run["id"]), "--name=loss", "--name=nope", "--attempt=3"],
            env={"POLYAXON_HOME": str(platform.home.path)},
        )
        .stderr
    )
    assert "has no nope; it has " in said
    assert "has no loss for --attempt 3, only from master-0 in attempt 1, " in said


@pytest.mark.slow
@pytest.mark.extended
def test_a_job_and_a_script_outside_log_100_000_points_each_while_the_server_is_killed(own_platform, backend):
    platform = own_platform(backend)
    script = scripts.PRELUDE + THROUGH_FILES + IN_THREE_PARTS
    pk = platform.submit(f"python -c '{script}'")
    folder = platform.outputs(pk)
    between = "tracking.set_name('outside')\ndef between(part): print(flush=True); input()"
    wait_until((folder / "logged-0").exists, "the job's first part")

    with scripts.start(between + IN_THREE_PARTS, outside(platform)) as process:
        try:
            process.stdout.readline()
            other = wait_until(lambda: find(platform, "outside"), "the external run")["id"]
            # Once it runs, no reconciler holds its lease, which would take 30 s to lapse.
            platform.until(pk, lambda seen: seen["metrics"] and seen["status"] == "running")
            platform.kill_server()

            (folder / "go-0").touch()
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            wait_until((folder / "logged-1").exists, "the job's second part")
            assert platform.client  # which starts the server
            (folder / "go-1").touch()
            print(file=process.stdin, flush=True)
            assert process.communicate(timeout=180) == ("", "")
            assert process.returncode == 0
            assert platform.get(other)["status"] == "succeeded"
        finally:
            process.kill()

    run = platform.end_of(pk)
    assert (run["status"], run["attempt"], run["metrics"]) == ("succeeded", 1, {"loss": (COUNT - 1) / 8})
    assert platform.logs(pk) == ""
    for logged in (pk, other):
        assert points(platform, logged, "loss", "step", "value") == [(step, step / 8) for step in range(COUNT)]


@pytest.mark.slow
def test_a_silent_job_stalls_only_once_its_metrics_stop(local):
    script = "for n in range(60): tracking.log_metrics(x=n); time.sleep(0.1)\ntime.sleep(600)"
    opted_out = {"env": {"MLFLOW_TRACKING_URI": ""}}
    cmd = f"[ -z \"$MLFLOW_TRACKING_URI\" ] && python -c '{scripts.PRELUDE}{script}'"
    run = local.run(cmd, termination={"stall_timeout": 5}, environment=opted_out)

    assert (run["reason"], run["metrics"]) == ("stalled", {"x": 59})


def test_a_command_can_pass_our_mlflow_address_on(local):
    expected = "http://master-0:$POLYAXON_JOB_TOKEN@${POLYAXON_JOB_API_URL#http://}"
    assert local.run(f'[ "$MLFLOW_TRACKING_URI" = "{expected}" ]')["status"] == "succeeded"


def test_an_mpi_rank_logs_under_its_own_replica_though_it_gets_the_launchers_variables(local):
    log = "from polyaxon import tracking as t; t.log_metric(t.get_task_info()['type'], 1)"
    as_horovodrun = "POLYAXON_SPOOL=$POLYAXON_SPOOL POLYAXON_TASK_INFO='$POLYAXON_TASK_INFO'"
    cmd = f'python -c "{log}"; ssh 127.0.0.2 "{as_horovodrun} python -c \\"{log}\\"" # as mpirun would'
    run = local.run(cmd, workers=1, framework="horovod")

    assert run["status"] == "succeeded", run["message"] + local.logs(run["id"])
    found = local.client.metrics(run["id"])
    assert {name: [point["job"] for point in found[name]] for name in found} == {
        "master": ["master-0"],
        "worker": ["worker-0"],
    }


REPLACED = "signal.signal(15, lambda *_: leave(0))"
EXITED_WITH_3 = "its script exited with: 3"
CHAINED = "earlier = signal.signal(15, lambda *a: (earlier(*a), tracking.log_metrics(x=2), sys.exit()))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "code", "status", "message", "last"),
    [
        ("with contextlib.suppress(SystemExit): sys.exit(1)", 0, "succeeded", "its script has ended", 1),
        ("leave('no CUDA')", 1, "failed", "its script exited with: no CUDA", 1),
        ("raise SystemExit(1)", 1, "failed", "its script exited with: 1", 1),
        ("1 / 0", 1, "failed", "ZeroDivisionError: division by zero", 1),
        ("os.kill(os.getpid(), 15); time.sleep(60)", -15, "stopped", "its script got SIGTERM", 1),
        (f"{CHAINED}; os.kill(os.getpid(), 15); time.sleep(60)", 0, "stopped", "its script got SIGTERM", 2),
        (f"{REPLACED}; os.kill(os.getpid(), 15); time.sleep(60)", 0, "stopped", "its script got SIGTERM", 1),
        ("tracking.end('failed', 'diverged')", 0, "failed", "diverged", 1),
        ("tracking.end()", 0, "succeeded", "the run reported that it has succeeded", 1),
        ("with contextlib.ExitStack() as s: s.callback(tracking.end); leave(3)", 3, "failed", EXITED_WITH_3, 1),
        ("import atexit; atexit.register(tracking.end); 1 / 0", 1, "failed", "ZeroDivisionError: division by zero", 1),
    ],
    ids=[
        "normally",
        "exit",
        "raise",
        "exception",
        "sigterm",
        "own-handler",
        "only-handler",
        "end",
        "bare-end",
        "end-in-clean-up",
        "end-at-exit",
    ],
)
def test_a_script_outside_is_recorded_with_its_files_and_its_end(ending, code, status, message, last, local, tmp_path):
    name = uuid.uuid4().hex
    script = f"""
        import contextlib
        leave, outputs = sys.exit, tracking.get_outputs_path()
        tracking.init(project="outside", name="{name}")
        if not os.fork():
            tracking.log_metrics(child=1)
            tracking.end("failed")
            sys.exit()
        os.wait()
        tracking.log_metrics(x=1)
        with open(outputs + "/model", "w") as file: file.write("weights")
        {ending}
    """
    result = scripts.run(script, from_afar(local, tmp_path))

    run = find(local, name)
    assert result.returncode == code
    assert (run["project"], run["status"], run["message"]) == ("outside", status, message)
    assert run["metrics"] == {"child": 1, "x": last}
    assert local.saved(run["id"]) == {"model": "weights"}
    assert list(tmp_path.glob("tracking/*")) == []


def test_children_that_log_before_their_parent_share_its_run(local):
    name = uuid.uuid4().hex
    script = f"""
        for n in range(2):
            if not os.fork():
                tracking.set_name("{name}"); tracking.log_metrics(x=n); os._exit(0)
            os.wait()
    """
    scripts.run(script, outside(local))

    run = find(local, name)
    assert run["status"] == "succeeded"
    assert points(local, run["id"], "x", "value") == [(0,), (1,)]


def test_late_children_and_late_files_are_delivered_and_a_refusal_is_said_once(local, tmp_path):
    name = uuid.uuid4().hex
    script = f"""
        def own_run():
            tracking.init(name="{name}-child")
            sys.exit(3)
        def late():
            exiting.wait()
            for n in range(20): tracking.log_metrics(x=n)
        tracking.init(project="my project")
        tracking.init(name="{name}-first")
        tracking.end()
        with open(tracking.get_outputs_path() + "/late", "w") as file: file.write("kept")
        tracking.init(name="{name}")
        manager, exiting = multiprocessing.Manager(), multiprocessing.Event()
        multiprocessing.util.Finalize(None, exiting.set, exitpriority=0)
        for work in (own_run, late): multiprocessing.Process(target=work).start()
    """
    env = from_afar(local, tmp_path)
    result = scripts.run(script, env, before="import multiprocessing.pool\n")

    [said] = result.stderr.splitlines()
    assert "this run is not sent and stays in" in said
    assert scripts.run("tracking.init()", env).stderr == ""
    assert points(local, find(local, name)["id"], "x", "value") == [(n,) for n in range(20)]
    assert local.saved(find(local, f"{name}-first")["id"]) == {"late": "kept"}
    assert find(local, f"{name}-child")["message"] == "its script exited with: 3"
    assert len(list(tmp_path.glob("tracking/*"))) == 1


def test_a_stuck_server_neither_stops_nor_holds_a_script_and_the_next_one_delivers_what_is_left(local):
    env, stuck, killed = outside(local), uuid.uuid4().hex, uuid.uuid4().hex
    script = "tracking.session.FLUSH_TIMEOUT = 0.2; tracking.set_name('%s')\n"
    script += "for n in range(1000): tracking.log_metrics(x=n)\n"
    server = psutil.Process(local.home.running_server().pid)
    server.suspend()
    try:
        result = scripts.run(script % stuck, env)
        scripts.run(script % killed + "os.kill(os.getpid(), 9)", env)
    finally:
        server.resume()
    assert result.returncode == 0
    assert "the next tracked script will send it" in result.stderr

    scripts.run("tracking.log_metrics(y=1)", env)

    wait_until(lambda: not list(local.home.path.glob("tracking/*")), "the delivery, by it or by the watchdogs")
    for name, status in ((stuck, "succeeded"), (killed, "failed")):
        run = find(local, name)
        assert run["status"] == status
        assert points(local, run["id"], "x", "value") == [(n,) for n in range(1000)]


def watchdog_of(script):
    config = f"[{script.pid},"
    everything = psutil.process_iter(["environ"])
    return next(
        (p for p in everything if (p.info["environ"] or {}).get("POLYAXON_WATCHDOG", "").startswith(config)), None
    )


@pytest.mark.parametrize("with_its_watchdog", [False, True], ids=["killed", "power-cut"])
def test_a_killed_script_fails_by_itself_and_after_a_power_cut_by_the_next_one(with_its_watchdog, local, tmp_path):
    name, env = uuid.uuid4().hex, from_afar(local, tmp_path)
    script = f"tracking.init(name='{name}'); input(); tracking.log_metrics(x=1); os.killpg(0, 9)"
    with scripts.start(script, env, start_new_session=True) as process:
        try:
            pk = wait_until(lambda: find(local, name), "the run")["id"]
            watchdog = wait_until(lambda: watchdog_of(process), "its watchdog")
            assert psutil.Process(process.pid).children() == []
            if with_its_watchdog:
                watchdog.kill()
            process.communicate("\n", timeout=60)
        finally:
            process.kill()
    if with_its_watchdog:
        scripts.run("tracking.init()", env)

    run = local.end_of(pk, timeout=60)
    assert (run["status"], run["metrics"]) == ("failed", {"x": 1})
    assert run["duration"] > 0
    assert run["message"] == "its script was killed, or left without saying how it ended"
    wait_until(lambda: not (watchdog_of(process) or list(tmp_path.glob("tracking/*"))), "nothing to be left")


# Each line is a request of its own, which takes half a second: 24 outlast a wait of 10 s.
OVER_A_SLOW_LINE = """
from polyaxon.agent import server, spool
spool.BATCH_BYTES, request = 1, server.request
server.request = lambda *given, **named: (time.sleep(0.5), request(*given, **named))[1]
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", "tracking.end()"], ids=["exit", "end"])
def test_a_script_waits_for_its_backlog_as_long_as_the_server_stores_it(ending, local, tmp_path):
    name = uuid.uuid4().hex
    script = f"tracking.set_name('{name}')\nfor n in range(24): tracking.log_metrics(x=n)\n{ending}"
    result = scripts.run(OVER_A_SLOW_LINE + script, from_afar(local, tmp_path))

    assert (result.returncode, result.stderr) == (0, "")
    assert list(tmp_path.glob("tracking/*")) == []
    run = find(local, name)
    assert run["status"] == "succeeded"
    assert points(local, run["id"], "x", "value") == [(n,) for n in range(24)]


EVERY_THIRD_REQUEST_FAILS = """
import itertools
from polyaxon.agent import server, spool
def now_and_then(*given, numbers=itertools.count(1), request=server.request, **named):
    if next(numbers) % 3 == 0: raise ConnectionError("the server answered 503")
    return request(*given, **named)
spool.BATCH_BYTES, server.request = 1, now_and_then
"""


@pytest.mark.slow
def test_errors_between_stored_batches_do_not_end_the_wait(local, tmp_path):
    name = uuid.uuid4().hex
    script = f"tracking.set_name('{name}')\nfor n in range(12): tracking.log_metrics(x=n)"
    result = scripts.run(EVERY_THIRD_REQUEST_FAILS + script, from_afar(local, tmp_path))

    assert (result.returncode, result.stderr) == (0, "")
    run = find(local, name)
    assert run["status"] == "succeeded"
    assert points(local, run["id"], "x", "value") == [(n,) for n in range(12)]


BACKLOG = "for n in range(1000): tracking.log_metrics(x=n)\n"
LOGS_AFTER_THE_END = """
from polyaxon.agent.spool import Spool
def log_first(self, ship=Spool.ship):
    if os.path.exists(outputs + "/../ending.json"):
        for n in range(1000): tracking.log_metrics(x=n)
    ship(self)
outputs, Spool.ship = tracking.get_outputs_path(), log_first
tracking.log_metrics(x=0)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        BACKLOG + "tracking.end(timeout=2)",
        BACKLOG + "os.kill(os.getpid(), 15)",
        "signal.signal(15, lambda *_: sys.exit())\n" + BACKLOG + "os.kill(os.getpid(), 15)",
        BACKLOG + "raise KeyboardInterrupt",
        BACKLOG + "try: raise KeyboardInterrupt\nfinally: tracking.end()",
        BACKLOG + "tracking.init()",
        LOGS_AFTER_THE_END,
    ],
    ids=["timeout", "sigterm", "own-handler", "ctrl-c", "end-after-ctrl-c", "second-init", "logged-after-the-end"],
)
def test_a_script_does_not_wait_for_more_than_that(script, local, tmp_path):
    shorter = "tracking.session.FLUSH_TIMEOUT = 2\n"
    result = scripts.run(OVER_A_SLOW_LINE + shorter + script, from_afar(local, tmp_path))

    assert "the next tracked script will send it" in result.stderr
    wait_until(lambda: not list(tmp_path.glob("tracking/*")), "its watchdog to deliver the rest")


CTRL_C_IN_THE_WAIT = """
import threading
from polyaxon.tracking.external import ExternalRun
def interrupt(self, timeout):
    print("waits")
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
signal.signal(signal.SIGINT, signal.default_int_handler)
ExternalRun._time_left = interrupt
"""


@pytest.mark.parametrize("ending", ["", "try: tracking.end()\nexcept KeyboardInterrupt: pass"], ids=["exit", "end"])
def test_ctrl_c_ends_the_wait_for_good_and_without_a_traceback(ending, local, tmp_path):
    result = scripts.run(OVER_A_SLOW_LINE + CTRL_C_IN_THE_WAIT + BACKLOG + ending, from_afar(local, tmp_path))

    [said] = result.stderr.splitlines()
    assert result.stdout == "waits\n"
    assert "the next tracked script will send it" in said
    wait_until(lambda: not list(tmp_path.glob("tracking/*")), "its watchdog to deliver the rest")
