"""A prepared query gives what the ORM gives."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import F

from polyaxon.server.accounts.models import User
from polyaxon.server.core.prepared import prepared, refresh_fields, save_fields, with_key
from polyaxon.server.experiments.models import Experiment, OutputsFolder
from polyaxon.server.projects.models import Project
from polyaxon.spec.operation import External

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

NAMES = ["plain", "100%", "%s", "it's; --"]


@pytest.fixture
def runs(transactional_db):
    user = User.objects.create(username="ada")
    project = Project.objects.create(name="ada", owner=user)
    shared = {"project": project, "user": user, "outputs": OutputsFolder.objects.create(key="k"), "sources": ()}
    return [Experiment.objects.create(**shared, operation=External(), name=name, params={"n": name}) for name in NAMES]


def test_it_is_built_once_for_each_shape_and_asks_anew_each_time(runs):
    built = []

    @prepared
    def named(name, *, column):
        built.append(column)
        return Experiment.objects.filter(name=name).values_list(column, flat=True)

    assert [named(name, column="params").first() for name in NAMES] == [{"n": name} for name in NAMES]
    rows = named("plain", column="uuid")
    assert list(rows) == [runs[0].uuid]
    runs[0].delete()
    assert rows.first() is None
    assert built == ["params", "uuid"]


def test_times_uuids_and_related_rows_are_as_the_orm_has_them(runs, django_assert_num_queries):
    @prepared
    def made(key, since):
        return Experiment.objects.filter(uuid=key, created_at__gte=since).select_related("project__owner")

    run = runs[1]
    with django_assert_num_queries(1):
        found = made(run.uuid, run.created_at).first()
        assert found == run
        assert found.created_at == run.created_at
        assert found.archived is False
        assert found.project.owner.username == "ada"
    assert list(made(run.uuid, run.created_at + timedelta(microseconds=1))) == []
    assert list(made(uuid.uuid4(), run.created_at)) == []


@pytest.mark.parametrize("wanted", [[], ["%s"], NAMES])
def test_a_list_may_have_any_length_beside_sql_that_has_percent_signs(runs, wanted):
    @prepared
    def among(names, project):
        rows = Experiment.objects.filter(name__in=names, name__contains=F("name"), project=project)
        return rows.order_by("pk").values_list("name", flat=True)

    assert list(among(wanted, runs[0].project_id)) == wanted


def test_a_query_that_can_match_nothing_is_not_sent(runs, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert list(prepared(Experiment.objects.none)()) == []


def test_an_update_changes_its_rows_and_its_fields_alone(runs):
    run, token = runs[2], uuid.uuid4()
    run.name, run.params, run.lease_token, run.due_at = "unsaved", {"a": [None, "%s"]}, token, run.created_at
    save_fields(run, "params", "lease_token", "due_at")
    run.params = {}
    refresh_fields(run, "params")

    assert (run.name, run.params) == ("unsaved", {"a": [None, "%s"]})
    assert list(Experiment.objects.filter(lease_token=token, due_at=run.created_at).values_list("name")) == [("%s",)]
    assert [with_key(pk, model=Experiment).update(due_at=None) for pk in (run.pk, 0)] == [1, 0]
    for use in (refresh_fields, save_fields):
        with pytest.raises(Experiment.DoesNotExist):
            use(Experiment(pk=0), "name")


def test_what_would_silently_differ_from_the_orm_is_refused(runs):
    locked = prepared(lambda pk: Experiment.objects.select_for_update().filter(pk=pk))
    with transaction.atomic():
        assert bool(locked(runs[0].pk))
        assert not bool(locked(0))
        for value in (None, (1, 2)):
            with pytest.raises(TypeError, match="cannot compare"):
                locked(value).first()
    with pytest.raises(transaction.TransactionManagementError):
        locked(runs[0].pk).first()


def test_threads_share_a_statement_but_neither_values_nor_a_connection(runs):
    def names_read(run):
        with closing(connection):
            return {with_key(run.pk, model=Experiment).first().name for _ in range(100)}

    with ThreadPoolExecutor(len(runs)) as threads:
        assert list(threads.map(names_read, runs)) == [{name} for name in NAMES]
