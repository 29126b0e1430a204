"""Leads the links that MLflow's client prints to our own pages. `web/mlflow_links.js` sends the browser here."""

from urllib.parse import urlencode

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseRedirect

from polyaxon.query.scanning import quoted
from polyaxon.server.accounts.models import User
from polyaxon.server.integrations.mlflow import experiments
from polyaxon.server.integrations.mlflow.callers import Caller


@login_required
def open_link(request: HttpRequest, experiment_id: str, run_id: str = "") -> HttpResponseRedirect:
    assert isinstance(request.user, User)
    caller = Caller(request.user)
    if run_id:
        return HttpResponseRedirect(f"/experiments/{caller.find_run(run_id, 'uuid').pk}/")
    found = experiments.by_id(caller, experiment_id)
    view = {} if found.is_projects_own else {"tab": "all", "query": f"mlflow_experiment:{quoted(found.name)}"}
    view |= {"tab": "archived"} if found.deleted else {}
    return HttpResponseRedirect(f"/projects/{found.project.name}/" + f"?{urlencode(view)}" * bool(view))
