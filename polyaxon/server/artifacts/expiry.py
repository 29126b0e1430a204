"""Refuses requests for logs and outputs that have expired, and says when they did."""

from datetime import datetime

from django.utils.text import capfirst

from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment


class Expired(Conflict):
    pass


def require_logs(experiment: Experiment) -> None:
    if experiment.logs_expired_at:
        raise Expired(f"The logs of {experiment} {_expired(experiment.logs_expired_at)}.")


def require_outputs(experiment: Experiment, consequence: str = "") -> None:
    if clause := expired_outputs(experiment):
        raise Expired(f"{capfirst(clause)}{consequence}.")


def expired_outputs(experiment: Experiment) -> str | None:
    when = experiment.outputs.expired_at
    return f"the outputs of {experiment} {_expired(when)}" if when else None


def _expired(when: datetime) -> str:
    return f"expired on {when:%Y-%m-%d at %H:%M} UTC"
