"""Authenticates MLflow's client, and finds the runs that it may reach."""

import base64
import re
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.http import Http404
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import token_in
from polyaxon.server.api.access import find_for_role
from polyaxon.server.api.authentication import UserToken
from polyaxon.server.experiments import external, gangs
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role


@dataclass(frozen=True)
class Caller:
    user: User
    own_run: Experiment | None = None
    """The experiment whose job is calling."""
    replica: str = ""

    def find_run(self, run_id: str, *fields: str, role: Role = Role.VIEWER) -> Experiment:
        """Returns a run, or raises Http404. With `fields` it loads only those, which makes a batch cheaper."""
        run = None
        if self.own_run and run_id == self.own_run.uuid.hex:
            run = self.own_run
        elif re.fullmatch("[0-9a-f]{32}", run_id):
            wanted = ("kind", "backend", "parent", "relation", "project", *fields) if fields else ()
            run = find_for_role(None if self.own_run else self.user, role, wanted, UUID(run_id))
        if not (run or self.own_run or role == Role.VIEWER):
            run = self.find_run(run_id, *fields)
            require(self.user, run.project, role, "Logging to a run")  # which says what the caller lacks
        if not run or (self.own_run and not external.is_within(run, self.own_run)):
            raise Http404(f"There is no run {run_id[:64]!a}.")
        return run

    def job_in(self, run: Experiment) -> str:
        """Returns the name of the job under which what the caller logs is stored."""
        return self.replica or (run.plan.replicas[0].name if run.traits.is_managed else external.JOB)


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
