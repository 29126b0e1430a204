"""The hook's own decisions in a trial, with a stand-in for the client. `test_wandb_sweep.py` has the real one."""

import os
from types import SimpleNamespace

import pytest

from polyaxon.agent.startup.polyaxon_hooks.wandb_agent import stand_in
from polyaxon.agent.startup.polyaxon_hooks.wandb_sweep import Summaries, as_in_a_sweep, hide_sweep, without_shadowed
from polyaxon.spawners.wandb import SWEEP_ID


def client(**methods):
    run = type("Run", (), {"sweep_id": None})
    return SimpleNamespace(
        Settings=type("Settings", (), methods), sdk=SimpleNamespace(wandb_run=SimpleNamespace(Run=run))
    )


@pytest.mark.parametrize(("sweep", "is_ours"), [(SWEEP_ID.format(7), True), ("x8k2mq1z", False)])
def test_only_our_own_sweep_is_kept_from_the_client(monkeypatch, sweep, is_ours):
    monkeypatch.setenv("WANDB_SWEEP_ID", sweep)
    wandb = client(update_from_env_vars=lambda _, environ: environ.get("WANDB_SWEEP_ID"))

    hide_sweep(wandb)

    seen = wandb.Settings().update_from_env_vars(os.environ), wandb.sdk.wandb_run.Run().sweep_id
    assert seen == ((None, sweep) if is_ours else (sweep, None))


def test_a_client_that_is_not_known_loses_the_variable(monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", SWEEP_ID.format(7))

    hide_sweep(client())

    assert "WANDB_SWEEP_ID" not in os.environ


def test_a_default_is_left_out_where_a_dotted_name_of_the_sweep_stands_for_it(monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", SWEEP_ID.format(7))
    monkeypatch.setenv("POLYAXON_PARAMS", '{"a.b": 1, "c.d": 1}')

    assert without_shadowed({"a": {"b": 9, "e": 2}, "c": {"d": 9}, "a.b": 1}) == {"a": {"e": 2}, "a.b": 1}


def test_a_summary_outlasts_a_worse_value_and_a_nan():
    summaries = Summaries()
    summaries.define(SimpleNamespace(name="", glob_name="val/*", summary=SimpleNamespace(min=True)))

    found = [dict(summaries.after({"val/loss": value, "loss": value})) for value in (float("nan"), 2, 3, float("nan"))]

    assert found == [{}, *[{"val/loss": 2, "val/loss.min": 2}] * 3]


def test_a_scripts_own_run_id_gives_way_to_the_trials(monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", SWEEP_ID.format(7))
    monkeypatch.setenv("WANDB_RUN_ID", "abc")

    assert as_in_a_sweep({"id": "same-in-every-trial", "name": "n"}) == {"name": "n"}


def test_a_scripts_agent_calls_its_function_once_and_what_cannot_be_one_trial_fails(monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", SWEEP_ID.format(7))
    calls = []
    stand_in(wandb := SimpleNamespace(finish=lambda: calls.append("finish")))

    sweep = wandb.sweep({}, project="p")
    for _ in range(2):
        wandb.agent(sweep, lambda: calls.append("train"), count=5)

    assert (sweep, calls) == (SWEEP_ID.format(7), ["train", "finish"])
    with pytest.raises(RuntimeError, match="makes a second"):
        wandb.sweep({})
    with pytest.raises(RuntimeError, match="only starts an agent"):
        wandb.agent(sweep)


def test_outside_our_sweeps_the_agent_is_the_clients_own(monkeypatch):
    monkeypatch.delenv("WANDB_SWEEP_ID", raising=False)

    stand_in(wandb := SimpleNamespace(agent="theirs", sweep="theirs"))

    assert (wandb.agent, wandb.sweep) == ("theirs", "theirs")
