"""Authenticates MLflow's client, and finds the runs that it may reach."""

import base64
import re
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from polyaxon.backends.base import Attempt
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import token_in
from polyaxon.server.api.access import find_for_role
from polyaxon.server.api.authentication import UserToken
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments import external, gangs
from polyaxon.server.experiments.masking import mask_for
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import inherited_runs
from polyaxon.server.integrations.mlflow.models import FirstRun
from polyaxon.server.projects.access import require, visible_projects
from polyaxon.server.projects.models import Project, Role


@dataclass(frozen=True)
class Run:
    """A run as a request names it."""

    id: str
    row: Experiment
    """The experiment that holds its data."""
    first: FirstRun | None = None
    """Set if it is, or was, a script's first run."""
    goes_on_from: Experiment | None = None
    """Set if the id is that of an inherited run, for which `row` takes what is logged."""

    @property
    def is_guest(self) -> bool:
        """Whether it is a first run that still records into its job's experiment."""
        return bool(self.first and not self.first.child_id)


@dataclass(frozen=True)
class Caller:
    user: User
    own_run: Experiment | None = None
    """The experiment whose job is calling."""
    replica: str = ""

    @property
    def projects(self) -> QuerySet[Project]:
        """The projects that it may read. A job has at most its own, and only while its user is in it."""
        visible = visible_projects(self.user)
        return visible.filter(pk=self.own_run.project_id) if self.own_run else visible

    def find_run(self, run_id: str, *fields: str, role: Role = Role.VIEWER) -> Experiment:
        return self.locate(run_id, *fields, role=role).row

    def locate(self, run_id: str, *fields: str, role: Role = Role.VIEWER, or_inherited: bool = True) -> Run:
        """Returns a run, or raises Http404. With `fields` it loads only those, which makes a batch cheaper."""
        if not (run := self._found(run_id, fields, role)) and not self.own_run and role != Role.VIEWER:
            run = self.locate(run_id, *fields)
            require(self.user, run.row.project, role, "Logging to a run")  # which says what the caller lacks
        if run and (not self.own_run or external.is_within(run.row, self.own_run)):
            return run
        if not (run and self.projects.filter(pk=run.row.project_id).exists()):
            raise Http404(f"There is no run {run_id[:64]!a}.")
        if role != Role.VIEWER:
            if self.own_run and or_inherited and (successor := inherited_runs.successor(run.row, self.own_run)):
                return Run(run_id, successor, goes_on_from=run.row)
            raise PermissionDenied(f"A job changes only the runs that it has begun, and {run_id} is not one of them.")
        return run

    def parts_of(self, run: Experiment) -> list[Experiment]:
        """Returns the experiments that are this one run to the caller, the latest last."""
        return inherited_runs.parts(run, self.own_run) if self.own_run else [run]

    def masked(self, value: Any) -> Any:
        """Returns a JSON value without the calling job's secrets."""
        return mask_for(Attempt(self.own_run.pk, self.own_run.attempt))(value) if self.own_run else value

    def job_in(self, run: Experiment) -> str:
        """Returns the name of the job under which what the caller logs is stored."""
        return self.replica or (run.plan.replicas[0].name if run.traits.is_managed else external.JOB)

    def _found(self, run_id: str, fields: tuple[str, ...], role: Role) -> Run | None:
        """Looks first where this kind of caller mostly logs: a job to a first run, and a user to an external one."""
        if not re.fullmatch("[0-9a-f]{32}", run_id):
            return None
        key, own = UUID(run_id), self.own_run
        wanted = ("kind", "backend", "parent", "relation", "project", *fields) if fields else ()
        find = partial(find_for_role, None if own else self.user, role, wanted)
        if own and key == own.uuid:
            return Run(run_id, own)
        if not own and (row := find(key)):
            return Run(run_id, row)
        if first := first_run(key).first():
            pk = first.child_id or first.experiment_id
            row = own if own and pk == own.pk else find(pk)
        else:
            row = find(key) if own else None
        return Run(run_id, row, first) if row else None


class CallerToken(UserToken):
    """Sets `request.auth` to a Caller. A job sends the login `REPLICA:TOKEN`, or the token `TOKEN:REPLICA`."""

    def authenticate(self, request: Request) -> tuple[Any, Caller] | None:
        header = request.headers.get("Authorization", "")
        credentials = token_in(header) or _login_as_token(header)
        if not credentials.startswith(gangs.JOB_TOKEN_PREFIX):
            found = super().authenticate(request)
            return (found[0], Caller(found[0])) if found else None
        token, _, replica = credentials.partition(":")
        if not (own_run := gangs.holder_of(token)):
            raise AuthenticationFailed("This job token is wrong, or its attempt has ended.")
        names = [replica.name for replica in own_run.plan.replicas]
        if replica and replica not in names:
            raise AuthenticationFailed(f"Experiment {own_run.pk} has no job {replica[:64]!a}.")
        return AnonymousUser(), Caller(own_run.user, own_run, replica or names[0])


def _login_as_token(header: str) -> str:
    scheme, _, encoded = header.partition(" ")
    try:
        replica, _, token = base64.b64decode(encoded).decode("ascii").partition(":")
    except ValueError:
        return ""
    return f"{token}:{replica}" if scheme.lower() == "basic" and token else ""


@prepared
def first_run(run_id: UUID) -> QuerySet[FirstRun]:
    return FirstRun.objects.filter(pk=run_id)
