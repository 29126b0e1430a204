"""The page for writing and submitting a file."""

import json
from pathlib import Path
from typing import Any

from django.http import Http404

from polyaxon.formats.reader import merged_text
from polyaxon.server.accounts.models import User
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.given_env import hidden_from
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import default_project_name, find_project, visible_projects
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.web.views.base import Page

FILE_NAME = "polyaxonfile.yaml"
STARTERS = {path.stem.partition("-")[2].lower(): path for path in sorted(Path(__file__).parents[1].glob("starters/*"))}
"""The files to start from, by their names in the URL. Each is called ORDER-TITLE.yaml."""


class Editor(Page):
    template_name = "web/workspace/editor.html"

    def content(self) -> dict[str, Any]:
        wanted, pk = self.request.GET.get("project"), self.request.GET.get("from")
        if pk and id_in(pk) is None:
            raise Http404(f"There is no experiment {pk!r}.")
        asked = find_experiment(self.user, int(pk)) if pk else None
        origin = asked.submission if asked else None
        start = _from_run(origin, self.user) if origin and origin.sources else self._from_starter()
        where = targets(self.user, wanted or (origin.project.name if origin else None))
        titles = {name: path.stem.partition("-")[2] for name, path in STARTERS.items()}
        return {"origin": origin, "part": asked if asked != origin else None, "starters": titles, **start, **where}

    def _from_starter(self) -> dict[str, Any]:
        starter = self.request.GET.get("starter") or next(iter(STARTERS))
        if starter not in STARTERS:
            raise Http404(f"There is no starter {starter!r}; use one of {', '.join(STARTERS)}.")
        return {"starter": starter, "text": STARTERS[starter].read_text(), "carried": {"file_names": [FILE_NAME]}}


def targets(user: User, wanted: str | None) -> dict[str, Any]:
    """Returns the projects that a form offers to submit to. The user's own is offered even before it exists."""
    if wanted and "\0" in wanted:  # PostgreSQL would raise
        raise Http404(f"There is no project {wanted!r}.")
    own = default_project_name(user)
    open_projects = visible_projects(user, Role.MEMBER).filter(deleting=False)
    names = list(open_projects.order_by("name").values_list("name", flat=True))
    if not Project.objects.filter(name=own).exists():
        names.insert(0, own)
    closed = find_project(user, wanted) if wanted and wanted not in names else None
    return {"targets": names, "target": wanted if wanted in names else own, "closed": closed}


def _from_run(run: Experiment, user: User) -> dict[str, Any]:
    """Returns the editor's contents for a run's file. `carried` is submitted with it, and cannot be edited."""
    sources, params = run.sources, run.given.params
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()}
    on_a_line = {name: text for name, text in texts.items() if text == text.strip() and text.isprintable()}
    withheld = hidden_from(run, user)
    carried = {
        "file_names": [sources[0].name],
        "params": {name: value for name, value in params.items() if name not in on_a_line},
        "env": {name: value for name, value in run.given.env.items() if name not in withheld},
        "files": (run.parent or run).given.files,
        "accelerators": run.given.accelerators,
        "submitter_env_of": run.pk if run.user_id == user.pk else None,
    }
    if run.code and run.code.user_id == user.pk:
        carried |= {"code": run.code.digest, "commit": run.commit or None, "dirty": run.dirty}
        carried |= run.given.model_dump(include={"code_folder", "left_out"}, exclude_defaults=True)
    return {
        "text": sources[0].text if len(sources) == 1 else merged_text(sources, (run.parent or run).given.files),
        "params": "\n".join(f"{name}={text}" for name, text in on_a_line.items()),
        "carried": carried,
        "withheld": sorted(withheld),
    }
