"""Runs with outputs, and what their models hold."""

import io
import tarfile

from asgiref.sync import async_to_sync
from django.utils import timezone

from polyaxon.agent.files.folder import Entry
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.registry import files, logged
from tests.server.conftest import signed_in


def write(run, **texts):
    """Saves outputs. `__` in a name stands for a slash."""
    for path, text in texts.items():
        store_of(run.outputs).put(Entry(path.replace("__", "/"), len(text)), io.BytesIO(text.encode()))
    return run


def ended(run, at=None):
    Experiment.objects.filter(pk=run.pk).update(status="succeeded", finished_at=at or timezone.now())
    run.refresh_from_db()
    return run


def logged_model(run, name="model", **texts):
    model = logged.create(run.user, run.project, str(run.project_id), name, run=run, status="READY")
    for path, text in texts.items():
        files.put(model, path.replace("__", "/"), io.BytesIO(text.encode()), len(text))
    return model


def register(client, run, name="net", **fields):
    answer = client.post("/api/v1/model-versions/", {"name": name, "experiment": run.pk, **fields}, "json")
    assert answer.status_code == 201, answer.json()
    return answer.json()


def joined(project, username, role):
    client = signed_in(username)
    project.memberships.create(user=User.objects.get(username=username), role=role)
    return client


def body_of(answer):
    async def read():
        return b"".join([block async for block in answer.streaming_content])

    assert answer.status_code == 200, answer.content
    return async_to_sync(read)()


def content(client, version):
    """The text of each file of a version, as it is downloaded."""
    packed = io.BytesIO(body_of(client.get(f"/api/v1/model-versions/{version['id']}/archive/")))
    with tarfile.open(fileobj=packed) as tar:
        return {member.name: tar.extractfile(member).read().decode() for member in tar}


def stored_texts():
    """What the storage holds of models."""
    found = storage().models
    return sorted(read(found, entry.path) for entry in found.entries())


def read(store, path):
    with store.open(path)[1] as file:
        return file.read().decode()


def refusal(answer):
    return answer.status_code, answer.json()["detail"]


def trail():
    events = Event.objects.filter(action__regex="^(model|version|alias)_").order_by("pk")
    return list(events.values_list("actor_name", "action", "detail"))
