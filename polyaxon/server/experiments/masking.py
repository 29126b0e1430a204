"""Hides a job's secrets in what it logs as params, tags, a name or a description, as they are hidden in its log."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from polyaxon.backends.base import Attempt, Rejected
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.gangs import own_secrets
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.spec.secret_variables import secret_values
from polyaxon.storage.logs.masking import MIN_SECRET_LENGTH


def mask_for(attempt: Attempt) -> Callable[[Any], Any]:
    """Gives a function that masks the texts within any JSON value."""
    run = Experiment.objects.filter(pk=attempt.experiment).first()
    if run:
        run.attempt = attempt.number
    while run and run.relation == Relation.NESTED:  # one that a job began has that job's secrets
        run = run.parent
    return partial(_masked, _secrets(run) if run and run.traits.is_managed else [])


def _secrets(run: Experiment) -> list[str]:
    """Returns the run's secrets, longest first. A param of its file is public anyway, and is left out."""
    values, given = own_secrets(run), json.dumps(run.spec.params, ensure_ascii=False)
    with suppress(Rejected):  # its environment is gone
        values += secret_values(submitter_env.load(run))
    return sorted(
        {value for value in values if len(value) >= MIN_SECRET_LENGTH and value not in given}, key=len, reverse=True
    )


def _masked(secrets: list[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(secrets, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(secrets, inner) for inner in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, "*" * len(secret))
    return value
