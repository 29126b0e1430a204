"""What PostgreSQL's jsonb would change. The suite runs on both databases."""

import pytest

from polyaxon.server.experiments.models import Experiment

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def test_large_floats_stay_floats_and_large_integers_stay_integers(submit):
    params = {"flops": 1e22, "n": 10**22, "all": [-1.5e300, 1e16, 1e-7, 2.0], 'a "1e+22\\': "1e+22"}
    Experiment.objects.filter(pk=submit().pk).update(params=params)

    stored = Experiment.objects.get(params=params).params

    assert {name: repr(value) for name, value in stored.items()} == {name: repr(params[name]) for name in params}
