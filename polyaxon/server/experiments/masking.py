"""Hides a job's secrets in what it logs as params, tags, a name or a description, as they are hidden in its log."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from polyaxon.backends.base import Attempt, Rejected
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.environments import launcher_of
from polyaxon.server.experiments.gangs import own_secrets
from polyaxon.server.experiments.models import Experiment
from polyaxon.spec.secret_variables import secret_values
from polyaxon.storage.logs.masking import MIN_SECRET_LENGTH

SECRET_PARAM = re.compile(
    r"((api|access|secret|private|wandb)[-_]?key|secret|passw(or)?d|(\A|(access|api|auth|hf|hub)[-_]?)token)\Z",
    re.IGNORECASE,
)
"""It is narrower than the rule for variables, since a config has names such as `pad_token` and `sort_key`."""


def mask_for(attempt: Attempt, configs: Iterable[dict[str, Any]] = ()) -> Callable[[Any], Any]:
    """Gives a function that masks the texts within any JSON value. What looks secret in `configs` is masked too."""
    run = Experiment.objects.filter(pk=attempt.experiment).first()
    if run:
        run.attempt = attempt.number
        run = launcher_of(run)  # one that a job began has that job's secrets
    return partial(_masked, _secrets(run, configs) if run and run.traits.is_managed else [])


def _secrets(run: Experiment, configs: Iterable[dict[str, Any]]) -> list[str]:
    """Returns the run's secrets, longest first. A param of its file is public anyway, and is left out."""
    values, given = own_secrets(run), json.dumps(run.spec.params, ensure_ascii=False)
    values += _credentials(configs)
    with suppress(Rejected):  # its environment is gone
        values += secret_values(submitter_env.load(run))
    return sorted(
        {value for value in values if len(value) >= MIN_SECRET_LENGTH and value not in given}, key=len, reverse=True
    )


def _credentials(configs: Iterable[dict[str, Any]]) -> Iterator[str]:
    ahead: list[tuple[str, Any]] = [("", config) for config in configs]
    while ahead:
        name, value = ahead.pop()
        if isinstance(value, dict):
            ahead += value.items()
        elif isinstance(value, list):
            ahead += [(name, inner) for inner in value]
        elif isinstance(value, str):
            yield from [value] if SECRET_PARAM.search(name) else secret_values({"": value})


def _masked(secrets: list[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(secrets, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(secrets, inner) for inner in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, "*" * len(secret))
    return value
