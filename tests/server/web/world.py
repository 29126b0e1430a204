"""Something for every page to show."""

import json

from django.utils import timezone
from rest_framework.test import APIClient

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.artifacts.outputs import local_path
from polyaxon.server.audit.models import Event
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.jobs import create_jobs
from polyaxon.server.projects.models import Project
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.reconciling import enqueue
from tests.server.tracked import log, report
from tests.support.pages import admin_pages, pages
from tests.support.platform import polyaxonfile


class World:
    """What the pages show. Each step adds a row of every sort, by another user, so that no lookup is shared."""

    def __init__(self, reader):
        self.reader, self.staff, self.compared = reader, User.objects.create_superuser("staff"), []
        self.versions = []
        self.call(reader, "POST", "projects/", name="main")
        self.run = self.submit(reader, "main", workers=1)
        sweep = {"matrix": {"x": {"values": list(range(50))}}, "concurrency": 1}
        self.group = self.submit(reader, "main", kind="group", hptuning=sweep)
        reconcile(self.group.pk)

    def grow(self):
        name = f"member-{len(self.compared)}"
        user = User.objects.create_user(name)
        issue_token(self.reader, name)
        issue_token(user, name)
        self.call(self.reader, "POST", "projects/main/members/", username=name, role="member")
        self.call(user, "POST", "projects/", name=f"of-{name}")
        self.call(user, "POST", f"projects/of-{name}/members/", username=self.reader.username, role="member")
        granted = ["main", f"of-{name}"]
        self.call(self.staff, "PUT", f"catalogue/volume/{name}/", location={"folder": "/data"}, projects=granted)
        Entry.objects.earliest("pk").projects.add(Project.objects.get(name=f"of-{name}"))
        self._add_runs(user)
        self._add_to_the_run(user)
        self._add_a_trial()

    def paths(self):
        ids = {name: model.objects.earliest("pk").pk for name, model in (("entry", Entry), ("event", Event))}
        ids |= {"user": self.reader.pk, "token": self.reader.tokens.earliest("pk").pk, "job": self.run.jobs.first().pk}
        ids |= {"model": self.versions[0]["model"], "version": self.versions[0]["id"]}
        runs = {"run": self.run.pk, "group": self.group.pk, "compared": self.compared}
        ui = pages(project="main", output="member-0", model=ids["model"], **runs)
        return ui, admin_pages(project=self.run.project_id, experiment=self.run.pk, **ids)

    def call(self, user, method, route, **body):
        client = APIClient()
        client.force_authenticate(user, token="any")
        response = client.generic(method, f"/api/v1/{route}", json.dumps(body), "application/json")
        assert response.status_code < 300, response.content
        return response.data

    def submit(self, user, project, content=None, **sections):
        content = content or polyaxonfile("true", **sections)
        answer = self.call(user, "POST", f"projects/{project}/experiments/", content=content)
        return Experiment.objects.get(pk=answer["id"])

    def _add_runs(self, user):
        for project in ("main", f"of-{user.username}"):
            run = self.submit(user, project, params={user.username: 1}, tags=[user.username])
            log(run, loss=1, **{user.username: 2})
            Experiment.objects.filter(pk=run.pk).update(status=Status.QUEUED)
            enqueue([run])
            self.call(self.reader, "PUT", f"experiments/{run.pk}/bookmark/")
            self.compared.append(run.pk)
        self.submit(self.reader, run.project.name, json.dumps({"version": 1, "kind": "notebook"}))
        board = {"version": 1, "kind": "tensorboard", "environment": {"outputs": {"experiments": [self.run.pk]}}}
        self.submit(user, "main", json.dumps(board))

    def _add_to_the_run(self, user):
        run, name = self.run, user.username
        self.call(user, "POST", f"experiments/{run.pk}/restart/")
        run.attempt += 1
        run.save(update_fields=["attempt"])
        create_jobs(run)
        run.jobs.create(attempt=run.attempt, role="worker", index=run.attempt, started_at=timezone.now())
        set_condition(run, Condition(Status.QUEUED, Reason.SUBMITTED, name))
        run.history.create(attempt=run.attempt, status=Status.QUEUED, reason=Reason.SUBMITTED, message=name)
        report(run, {"metrics": {name: 1}}, {"params": {name: 1}}, {"tags": [name]})
        local_path(run).mkdir(parents=True, exist_ok=True)
        (local_path(run) / name).write_text(name)
        described = {"experiment": run.pk, "path": name, "aliases": [name], "tags": {name: "1"}}
        self.versions += [self.call(user, "POST", "model-versions/", name=one, **described) for one in ("first", name)]

    def _add_a_trial(self):
        trial = self.group.children.latest("pk")
        log(trial, loss=trial.params["x"])
        set_condition(trial, Condition(Status.SUCCEEDED, Reason.COMPLETED, ""))
        reconcile(self.group.pk)
