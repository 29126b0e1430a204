"""An answer takes several queries, and the scheduler writes between any two of them."""

import re
from collections import Counter
from functools import partial
from itertools import count

import pytest
from django.db import connection, transaction
from django.utils import timezone

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment, Job, OutputsFolder
from tests.server.web.world import World

pytestmark = pytest.mark.usefixtures("database")


def end_every_run():
    for model in (Experiment, Job):
        model.objects.update(status=Status.FAILED, finished_at=timezone.now())


def delete_every_run():
    Experiment.objects.exclude(parent=None).delete()
    Experiment.objects.all().delete()
    OutputsFolder.objects.all().delete()


@pytest.mark.slow
@pytest.mark.parametrize(("change", "answers"), [(end_every_run, {200}), (delete_every_run, {200, 404})])
def test_no_page_breaks_or_shows_a_row_twice_when_runs_change_while_it_is_made(client, settings, change, answers):
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://127.0.0.1:1"
    reader = User.objects.create_user("reader")
    client.force_login(reader)
    world = World(reader)
    world.grow()
    ui, _ = world.paths()

    for path in ui.values():
        for number, page in enumerate(interrupted(partial(client.get, path), change)):
            ids = Counter(re.findall(r'\sid="([^"]+)"', page.text))
            assert page.status_code in answers, (path, number)
            assert [name for name in ids if ids[name] > 1] == [], (path, number)


def interrupted(request, change):
    """The answer, once for each of its queries, with the change made just before that one."""
    for chosen in count():
        numbers = count()

        def interrupt(execute, *arguments, chosen=chosen, numbers=numbers):
            if next(numbers) == chosen:
                change()
            return execute(*arguments)

        with transaction.atomic():
            with connection.execute_wrapper(interrupt):
                answer = request()
            transaction.set_rollback(True)
        yield answer
        if next(numbers) <= chosen:
            return
