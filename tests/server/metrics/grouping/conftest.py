import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from tests.server.tracked import report


@pytest.fixture
def run(database, ada):
    """Makes a run of Ada's with these params. `loss` is its one value, or its values by step."""

    def make(params, loss=None, status="succeeded", **metrics):
        experiment = external.begin(User.objects.get(username="ada"), "ada")
        steps = loss if isinstance(loss, dict) else {} if loss is None else {0: loss}
        logged = [{"step": step, "time": 1e9 + step, "metrics": {"loss": value}} for step, value in steps.items()]
        report(experiment, {"params": params}, *logged, *([{"metrics": metrics}] if metrics else []))
        Experiment.objects.filter(pk=experiment.pk).update(status=status)
        return experiment.pk

    return make
