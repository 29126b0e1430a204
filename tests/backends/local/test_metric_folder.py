import json

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.local.metric_folder import MetricFolder
from polyaxon.formats.reader import read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import Source
from tests.support.katib import collector, experiment, job


@pytest.mark.parametrize(
    ("path", "written", "expected"),
    [
        ("/var/log/k/m.log", "--log=/var/log/k/m.log,/var/log/k/b", "--log=ROOT/var/log/k/m.log,ROOT/var/log/k/b"),
        ("/var/log/k/m.log", "/var/log,/var/log/kk,./var/log/k", "ROOT/var/log,/var/log/kk,./var/log/k"),
        ("HERE/m.log", "HERE/train.py,HERE,HERE/m.log", "HERE/train.py,HERE,ROOTHERE/m.log"),
        ("HERE/m.log", "HERE/train.py,HERE", "HERE/train.py,ROOTHERE"),
    ],
)
def test_the_metrics_path_moves_to_the_jobs_folder_and_what_the_job_needs_stays(tmp_path, path, written, expected):
    (tmp_path / "train.py").touch()
    document = experiment(job(["train", "${trialParameters.x}", written]), metricsCollectorSpec=collector("File", path))
    plan = make_plan(read([Source("f", json.dumps(document).replace("HERE", str(tmp_path)))]).spec)

    gang = MetricFolder(Gang(Attempt(1, 1), plan, Outputs("key")), plan.replicas[0], tmp_path / "job").gang

    moved = gang.plan.spec.roles[0].template.arguments[-1]
    assert moved == expected.replace("ROOT", "HERE/job/root").replace("HERE", str(tmp_path))
