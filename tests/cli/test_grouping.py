"""A sweep over seeds, run for real and read as a user does."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from polyaxon.cli.commands import listing
from tests.support.platform import polyaxonfile

SCRIPT = "from polyaxon import tracking; tracking.log_metrics(loss=[[4, 6], [1, 15]][{{ x }}][{{ seed }}])"


@pytest.mark.slow
def test_get_and_ls_rank_settings_and_not_lucky_seeds(local):
    matrix = {"x": {"values": [1, 0]}, "seed": {"values": [0, 1]}}
    search = {"concurrency": 4, "grid_search": {"metric": {"name": "loss", "optimization": "minimize"}}}
    file = polyaxonfile(f"python -c '{SCRIPT}'", kind="group", hptuning=search | {"matrix": matrix})
    pk = local.client.submit("seeded", file)["id"]
    local.end_of(pk)
    ls = ("ls", "--group", pk, "--group-over", "seed")

    commands = [
        local.spawn(*args) for args in (("get", pk), ls, (*ls, "--json"), (*ls, "--csv"), (*ls, "--group-by", "x"))
    ]
    (shown, _), (table, note), (listed, _), (exported, _), (_, refusal) = (one.communicate() for one in commands)

    assert "grouped over seed, x=0 leads with mean loss 5 (standard deviation 1.41, 2 of 2 seeds" in shown
    assert "mean loss=5 (standard deviation 1.41) of 2 seeds, with x=0" in shown
    assert "It takes 10 finished trials with loss to say which params mattered; 4 have it." in shown
    assert [" ".join(line.split()[:-1]) for line in table.splitlines()] == [
        "x metric.loss RUNS",
        "0 5 ± 1.41 (n=2) 2 succeeded",
        "1 8 ± 9.9 (n=2) 2 succeeded",
    ]
    assert "the mean ± the sample standard deviation of the n runs that succeeded" in note
    assert [(one["params"], one["figures"]["metric.loss"]["mean"]) for one in json.loads(listed)] == [
        ({"x": 0}, 5),
        ({"x": 1}, 8),
    ]
    assert [row["metric.loss.mean"] for row in csv.DictReader(io.StringIO(exported))] == ["5.0", "8.0"]
    assert "Choose one of --group-by and --group-over" in refusal
    assert [one.returncode for one in commands] == [0, 0, 0, 0, 2]


def test_params_are_not_added_to_a_table_of_groups_in_vain():
    result = CliRunner().invoke(listing.ls, ["--group-by", "lr", "--params", "seed"])

    assert (result.exit_code, "add yours to --group-by" in result.output) == (2, True)
