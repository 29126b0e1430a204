import json
from collections import defaultdict

import pytest

from polyaxon.agent.loggers.following import LogFollower
from polyaxon.agent.startup.polyaxon_hooks.media_files import MediaFiles


class Job:
    """A job's folders. What a test writes before `start` came with the code, or was restored."""

    def __init__(self, folder):
        self.code, self.outputs, self.spool = folder / "code", folder / "outputs", folder / "spool"
        for made in (self.code, self.outputs, self.spool):
            made.mkdir()

    def start(self):
        media = MediaFiles(str(self.outputs), 7, 1, "master-0")
        self.follower = LogFollower(str(self.spool), str(self.outputs), str(self.code), media)
        return self

    def read(self, final=False):
        """Gives each metric's steps and values so far."""
        self.follower._search_at = 0
        self.follower.read(final=final)
        found = defaultdict(list)
        for line in self.lines:
            for name, value in line.get("metrics", {}).items():
                found[name].append((line["step"], value))
        return dict(found)

    def end(self):
        return self.read(final=True)

    @property
    def lines(self):
        return [json.loads(line) for path in sorted(self.spool.iterdir()) for line in path.read_text().splitlines()]

    @property
    def warnings(self):
        return [line["warning"] for line in self.lines if "warning" in line]


@pytest.fixture
def unstarted(tmp_path):
    job = Job(tmp_path)
    yield job
    job.follower._spool.close()


@pytest.fixture
def job(unstarted):
    return unstarted.start()
