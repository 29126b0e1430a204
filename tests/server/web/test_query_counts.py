"""No page's query count grows with its rows."""

from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, resolve

from polyaxon.server.accounts.models import User
from polyaxon.server.admin.site import site
from polyaxon.server.experiments import queue
from polyaxon.server.web import urls
from tests.server.web.world import World
from tests.support.pages import ADMIN_LISTS, pages

pytestmark = pytest.mark.usefixtures("database")


@pytest.mark.slow
@pytest.mark.parametrize("is_superuser", [False, True])
def test_no_page_asks_more_of_the_database_for_more_rows(client, settings, is_superuser):
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://127.0.0.1:1"
    reader = User.objects.create_user("reader", is_staff=is_superuser, is_superuser=is_superuser)
    client.force_login(reader)
    world = World(reader)

    def counts():
        queue._known.clear()  # the dearer case: no spec has been read yet
        ui, admin = world.paths()
        return {name: queries_of(client, path) for name, path in (ui | admin if is_superuser else ui).items()}

    world.grow()
    counts()  # what is asked once a process is asked now
    few = counts()
    for _ in range(2):
        world.grow()

    assert counts() == few
    assert world.group.children.count() == 4


def test_no_page_is_left_out():
    paths = [*pages(project="main", run=1, group=2, compared=[1], output="").values(), "/login/", "/logout/"]
    listed = {resolve(urlsplit(path).path).func for path in paths}

    assert listed == set(views(urls.urlpatterns))
    assert {model._meta.label_lower.replace(".", "/") for model in site._registry} == set(ADMIN_LISTS.values())


def queries_of(client, path):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200, path
    return len(queries)


def views(patterns):
    for pattern in patterns:
        yield from views(pattern.url_patterns) if isinstance(pattern, URLResolver) else [pattern.callback]
