"""Describes an experiment's current attempt to a backend, with its identity and its credentials."""

import json
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from urllib.parse import unquote

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from django.utils.crypto import constant_time_compare, salted_hmac

from polyaxon.backends.base import Attempt, Code, Container, Gang, LiveCode
from polyaxon.lifecycle.state import Admission, Tally
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments import builder, given_env, run_facts, submitter_env
from polyaxon.server.experiments.dependencies import as_upstream_runs
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.registry import registrations
from polyaxon.spawners.plan import Plan, Replica, Turn
from polyaxon.spec.secret_variables import secret_values

JOB_TOKEN_PREFIX = "job."


def gang_of(experiment: Experiment) -> Gang:
    project = f"{experiment.project.owner.username}.{experiment.project.name}"
    group = f"{project}.{experiment.parent_id}" if experiment.relation == Relation.TRIAL else None
    identity = {
        "project_name": project,
        "experiment_name": f"{group or project}.{experiment.pk}",
        "experiment_group_name": group,
        "experiment_uuid": experiment.uuid.hex,
    }
    spec = run_facts.filled_spec(experiment)
    env = {
        "POLYAXON_EXPERIMENT_INFO": json.dumps(identity),
        "POLYAXON_ATTEMPT": str(experiment.attempt),
        "POLYAXON_PARAMS": json.dumps(spec.params),
        "POLYAXON_LOG_LEVEL": experiment.spec.log_level,
        "POLYAXON_EXPERIMENT_ID": str(experiment.pk),
        "POLYAXON_EXPERIMENT_UUID": experiment.uuid.hex,
        "POLYAXON_UI_URL": settings.URL,
        **({"POLYAXON_SEND_MODELS": "1"} if registrations.are_sent(experiment) else {}),
    }
    gang = Gang(
        attempt=Attempt(experiment.pk, experiment.attempt),
        plan=replace(_with_turns(experiment), spec=spec),
        outputs=experiment.outputs.location,
        project=experiment.project.pk or 0,
        has_outputs=experiment.attempt > 1 or experiment.inherits_outputs,
        upstream=as_upstream_runs(experiment.needs),
        attachments=experiment.attachments,
        container=Container(image=_image(experiment)),
        code=Code(experiment.code.open, experiment.code.size) if experiment.code else None,
        env=env,
        secrets={"POLYAXON_JOB_TOKEN": job_token(experiment), "POLYAXON_GANG_SECRET": gang_secret(experiment)},
        secret_env=dict(given_env.secrets_of(experiment).items() & experiment.spec.environment.env.items()),
        submitter_env=partial(submitter_env.load, experiment),
        live_code=_live_code(experiment),
        admission=experiment.admission or Admission(),
        restarts=experiment.progress.replica_restarts,
    )
    return builder.for_builds(gang, experiment)


@sync_to_async
@lru_cache(maxsize=64)  # each of a gang's pods asks
def hidden_values(attempt: Attempt) -> list[str]:
    """Returns the values to mask in the logs of an attempt, which need not be the current one."""
    with closing(connection):
        if not (experiment := Experiment.objects.filter(pk=attempt.experiment).only("uuid", "given").first()):
            return []
    experiment.attempt = attempt.number
    return own_secrets(experiment)


def own_secrets(experiment: Experiment) -> list[str]:
    return [job_token(experiment), gang_secret(experiment), *secret_values(given_env.secrets_of(experiment))]


def gang_secret(experiment: Experiment) -> str:
    return _derive("gang", experiment)


def job_token(experiment: Experiment) -> str:
    return f"{JOB_TOKEN_PREFIX}{experiment.pk}.{_derive('job token', experiment)}"


def holder_of(token: str) -> Experiment | None:
    """Returns the experiment that a job token belongs to. It ends with its attempt, which locks a lost pod out."""
    pk = id_in(token.removeprefix(JOB_TOKEN_PREFIX).partition(".")[0])
    experiment = Experiment.objects.filter(pk=pk).first() if pk else None
    if not experiment or experiment.is_final or not experiment.progress.on_backend:
        return None
    return experiment if constant_time_compare(token, job_token(experiment)) else None


def _with_turns(experiment: Experiment) -> Plan:
    """Returns the plan, in which each replica of a batch has the completion that it is to run."""
    plan, progress = experiment.plan, experiment.progress
    if not progress.turns:
        return plan
    batches = {role.name: role.batch for role in plan.spec.roles}

    def with_turn(replica: Replica) -> Replica:
        if replica.name not in progress.turns or not (batch := batches[replica.role]):
            return replica
        tally, completion = progress.tallies.get(batch.key(replica.role, replica.index)), progress.turns[replica.name]
        failures, restarts = (tally or Tally()).tries_of(completion).counted, progress.restarts + progress.free_restarts
        return replace(replica, turn=Turn(completion, failures, restarts, str(experiment.uuid)))

    return replace(plan, replicas=list(map(with_turn, plan.replicas)), is_resumed=progress.is_resumed)


def _image(experiment: Experiment) -> str | None:
    default: str | None = settings.SERVICE_IMAGES.get(experiment.kind)
    return experiment.image or experiment.spec.build.image or default


def _live_code(experiment: Experiment) -> LiveCode | None:
    code, folder = experiment.code, experiment.given.code_folder
    return LiveCode(unquote(folder, errors="surrogateescape"), code.offered_at) if code and folder else None


def _derive(purpose: str, experiment: Experiment) -> str:
    return salted_hmac(purpose, f"{experiment.uuid}.{experiment.attempt}", algorithm="sha256").hexdigest()
