"""Drives a pipeline or a schedule, whose runs the test ends itself."""

import json
from collections import Counter

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.tracked import report


def step(cmd="true", **keys):
    return {"run": {"cmd": cmd}, **keys}


def post(client, document, project="ada", **fields):
    content = json.dumps({"version": 1, "kind": "pipeline", **document})
    return client.post(f"/api/v1/projects/{project}/experiments/", {"content": content, **fields}, "json")


def finish(run, status="succeeded", metrics=None, **outputs):
    report(run, {"metrics": metrics or {}}, {"outputs": outputs})
    set_condition(run, Condition(Status(status), Reason.ERROR if status == "failed" else Reason.COMPLETED, "KeyError"))


class Driven:
    def __init__(self, response, client):
        assert response.status_code == 201, response.json()
        self.row, self.client = Experiment.objects.get(pk=response.json()["id"]), client
        self.route = f"/api/v1/experiments/{self.row.pk}/"
        self.look()

    def look(self):
        """Lets it and the sweeps and pipelines within it go on. Runs that were asked to stop or to pause do so."""
        before = None
        while before != (now := list(Experiment.objects.values_list("pk", "status", "desired_state"))):
            before = now
            for run in Experiment.objects.filter(finished_at=None).order_by("pk"):
                if not run.traits.has_jobs or run.desired_state != "run":
                    reconcile(run.pk)
        self.row.refresh_from_db()
        shown = self.client.get(self.route).json()
        if shown["pipeline"]:
            statuses = self.row.steps.filter(has_items=False).values_list("status", flat=True)
            assert shown["pipeline"]["counts"] == Counter(status.replace("ready", "waiting") for status in statuses)
        return shown

    @property
    def steps(self):
        found = self.client.get(f"{self.route}steps/").json()["results"]
        return {one["name"]: one for whole in found for one in [whole, *(whole["items"] or [])]}

    @property
    def live(self):
        return [run.name for run in self.row.children.filter(finished_at=None).order_by("pk")]

    def run(self, name):
        return self.row.children.get(name=name)

    def end(self, name, status="succeeded", metrics=None, **outputs):
        finish(self.run(name), status, metrics, **outputs)
        return self.look()

    def play(self):
        """Lets every step succeed, and returns those that ran."""
        ran = []
        while live := self.live:
            ran.append(live[0])
            self.end(live[0])
        return ran

    def ask(self, action, **body):
        response = self.client.post(f"{self.route}{action}/", body, "json")
        assert response.status_code == 202, response.json()
        return self.look()

    def again(self, action, **body):
        return type(self)(self.client.post(f"{self.route}{action}/", body, "json"), self.client)

    def refusal(self, action, **body):
        response = self.client.post(f"{self.route}{action}/", body, "json")
        return response.status_code, response.json()["detail"]
