"""A CSV log that names no writer, in the outputs of a Job whose replicas end at different times."""

import json

from polyaxon.agent.loggers import following
from polyaxon.agent.loggers.following import LogFollower
from polyaxon.agent.loggers.ledger import Ledger
from tests.agent.loggers.test_csv_logs import write


def test_each_row_is_stored_once_whoever_ends_first(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "OWNERS_TIME", 0)
    (outputs := tmp_path / "outputs").mkdir()
    spools = [tmp_path / name for name in "abc"]
    for spool in spools:
        spool.mkdir()
    followers = [
        LogFollower(str(spool), str(outputs), None, is_own=lambda _, first=n == 0: first, ledger=Ledger(7, 1))
        for n, spool in enumerate(spools)
    ]

    for follower, text in zip(followers, ["loss,step\n3,0\n", "2,1\n1,2\n", "0,3\n"], strict=True):
        write(outputs / "version_0", text, "a")
        follower.read(final=True)
        follower._spool.close()

    lines = [[line for path in spool.iterdir() for line in path.read_text().splitlines()] for spool in spools]
    assert [[json.loads(line)["step"] for line in own] for own in lines] == [[0], [1, 2], [3]]
