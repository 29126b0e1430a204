"""Registering crosses with deleting. A version is then whole or absent, and no request ends in a deadlock."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from polyaxon.server.registry import files
from polyaxon.server.registry.models import ModelVersion
from tests.rig.waiting import wait_until
from tests.server.registry.helpers import content, ended, logged_model, register, stored_texts

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.django_db(transaction=True), pytest.mark.sql]


def somebody_waits():
    if connection.vendor == "sqlite":  # which has one writer at a time
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))")
        return cursor.fetchone()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "deleted", "left"),
    [("version", "version", 1), ("version", "model", 0), ("version", "run", 2), ("logged", "run", 2)],
)
def test_a_deletion_waits_for_a_registration_that_has_its_source(ada, submit, monkeypatch, source, deleted, left):
    def delete():
        routes = {"version": f"model-versions/{first['id']}", "model": f"models/{first['model']}"}
        with closing(connection):
            return ada.delete(f"/api/v1/{routes.get(deleted, f'experiments/{run.pk}')}/")

    def shared_beside_a_deletion(*arguments, shared=files.shared):
        found = shared(*arguments)
        deletions.append(threads.submit(delete))
        wait_until(somebody_waits, "the deletion")
        return found

    logged, deletions = logged_model(run := ended(submit()), w="weights"), []
    first = register(ada, run, path="model")
    monkeypatch.setattr(files, "shared", shared_beside_a_deletion)
    message = {"name": "net", "source": "models:/net/1" if source == "version" else f"models:/{logged.pk}"}

    with ThreadPoolExecutor() as threads:
        answer = ada.post("/api/2.0/mlflow/model-versions/create", message, "json")
    files.remove_unused()

    assert (answer.status_code, deletions[0].result().status_code) == (200, 204), answer.content
    versions = ModelVersion.objects.all()
    assert [content(ada, {"id": version.pk}) for version in versions] == [{"w": "weights"}] * left
    assert (stored_texts(), all(version.run or version.lineage for version in versions)) == (["weights"], True)
