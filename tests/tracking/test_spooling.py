import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from polyaxon.agent.spool import Spool
from polyaxon.tracking import writer
from tests.tracking.scripts import run, spooled


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.kill(os.getpid(), 9)", "os.kill(os.getpid(), 15)"])
def test_nothing_is_lost_however_a_job_ends(ending, spool):
    run(f"for n in range(100): tracking.log_metrics(n, x=n)\n{ending}", {"POLYAXON_SPOOL": spool})

    assert [record["step"] for record in spooled(spool)] == list(range(100))
    assert list(spool.iterdir()) == []


def test_forked_children_get_files_of_their_own_and_repeat_nothing(spool):
    script = """
        tracking.log_metrics(x=0)
        for n in (1, 2):
            if not os.fork():
                tracking.log_metrics(x=n)
                sys.exit()
            os.wait()
        tracking.log_metrics(x=3)
    """
    run(script, {"POLYAXON_SPOOL": spool})

    assert len(list(spool.iterdir())) == 3
    assert [record["metrics"]["x"] for record in spooled(spool)] == [0, 3, 1, 2]


def test_a_full_disk_warns_once_and_spoils_no_later_line(spool):
    script = """
        import resource
        tracking.log_metrics(x=0)
        resource.setrlimit(resource.RLIMIT_FSIZE, (80, -1))
        for _ in range(5): tracking.log_metrics(x=1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        tracking.log_metrics(x=2)
    """
    result = run(script, {"POLYAXON_SPOOL": spool})

    assert result.returncode == 0
    assert result.stderr.count("records are lost") == 1
    first, _torn, loss, last = next(spool.iterdir()).read_text().splitlines()
    assert [json.loads(line)["metrics"] for line in (first, last)] == [{"x": 0}, {"x": 2}]
    assert json.loads(loss) == {"warning": "some of what it logged was lost: File too large"}


def test_threads_lose_nothing_while_files_are_rotated_shipped_and_removed(spool, monkeypatch):
    monkeypatch.setattr(writer, "ROTATE_AT", 1000)
    pen, lines, streams = writer.Writer(spool), [], set()
    reader = Spool(spool, lambda sent, stream, _: (lines.extend(sent.split()), streams.add(stream)))
    pen.write("-1\n")

    with ThreadPoolExecutor(4) as pool:
        work = [pool.submit(lambda k: [pen.write(f"{n}\n") for n in range(k, 8000, 4)], k) for k in range(4)]
        while not all(part.done() for part in work):
            reader.ship()
    reader.ship()

    assert sorted(map(int, lines)) == list(range(-1, 8000))
    for path in spool.iterdir():  # two threads that rotate at once leave an empty file
        os.utime(path, (0, 0))
    reader.ship()
    assert len(streams) > 10
    assert len(list(spool.iterdir())) == 1
    pen.close()


def test_what_was_not_acknowledged_stays_and_is_sent_again_from_the_same_offset(spool):
    (spool / "1-a").write_bytes(b"one\ntwo\nhal")
    tries = []

    def send(*piece):
        tries.append(piece)
        if len(tries) == 1:
            raise ConnectionError

    reader = Spool(spool, send)
    with pytest.raises(ConnectionError):
        reader.ship()
    reader.ship()

    assert tries == [(b"one\ntwo\n", "1-a", 0)] * 2
    assert list(spool.iterdir()) == []
