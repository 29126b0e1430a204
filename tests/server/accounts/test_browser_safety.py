import re

import pytest
from django.test import Client

from polyaxon.server.api.views.projects import Me

pytestmark = pytest.mark.usefixtures("database")

HTML = {"Accept": "text/html,*/*"}
CREDENTIALS = {"username": "member", "password": "right horse battery"}


@pytest.fixture
def strict(member):
    """A signed-in browser from which CSRF tokens are demanded."""
    client = Client(enforce_csrf_checks=True)
    client.force_login(member)
    return client


def test_a_change_by_cookie_needs_the_csrf_token_and_our_origin(strict):
    token = re.search(r'csrf-token" content="(\w+)', strict.get("/account/").text)[1]

    def post(**headers):
        return strict.post("/api/v1/tokens/", {"name": "n"}, "application/json", headers=headers).status_code

    assert post() == 403
    assert post(X_CSRFToken=token, Origin="http://7.testserver") == 403
    assert post(X_CSRFToken=token, Origin="http://testserver") == 201


@pytest.mark.parametrize("header", ["Bearer", "Bearer wrong", "Token wrong", "Bearer job.1.forged"])
def test_a_token_never_falls_back_on_the_cookie(strict, header):
    assert strict.get("/api/v1/me/").status_code == 200
    assert strict.get("/api/v1/me/", headers={"Authorization": header}).status_code == 401


@pytest.mark.parametrize(
    ("host", "secure", "name"),
    [("localhost:8001", False, "polyaxon-{}-8001"), ("localhost", True, "__Host-polyaxon-{}")],
)
def test_cookies_are_named_for_the_port_and_locked_under_https(client, member, host, secure, name):
    cookies = client.post("/login/", CREDENTIALS, secure=secure, headers={"Host": host}).cookies

    assert {key: (c["httponly"], c["samesite"], c["secure"], c["domain"]) for key, c in cookies.items()} == {
        name.format(kind): (True, "Lax", secure, "") for kind in ("session", "csrf")
    }
    assert client.get("/api/v1/me/", secure=secure, headers={"Host": host}).status_code == 200
    assert client.get("/api/v1/me/", headers={"Host": "localhost:8002"}).status_code == 401


@pytest.mark.parametrize(
    ("cookies", "status"),
    [
        ("__Host-polyaxon-session={0}", 200),
        ("polyaxon-session=planted; __Host-polyaxon-session={0}", 200),
        ("polyaxon-session={0}", 401),
        ("\xa0__Host-polyaxon-session={0}", 401),
        ("__Host-polyaxon-session=planted; __Host-polyaxon-session={0}", 401),
    ],
)
def test_a_cookie_that_a_neighbour_could_have_planted_signs_nobody_in(strict, cookies, status):
    header = cookies.format(strict.session.session_key)

    assert Client().get("/api/v1/me/", secure=True, headers={"Cookie": header}).status_code == status


@pytest.mark.parametrize("path", ["/login/", "/api/v1/me/", "/api/v1/docs/", "/static/web/api.js", "/admin/", "/none"])
def test_every_route_has_the_headers_and_checks_the_host(client, path):
    answer, misdirected = client.get(path), client.get(path, headers={"Host": "rebound.example"})

    for response in (answer, misdirected):
        assert "script-src 'self';" in response["Content-Security-Policy"]
        assert (response["X-Frame-Options"], response["Referrer-Policy"]) == ("DENY", "same-origin")
        assert response["Cross-Origin-Resource-Policy"] == "same-origin"
    assert answer.status_code != 400
    assert misdirected.status_code == 400
    assert "POLYAXON_ALLOWED_HOSTS" in misdirected.json()["detail"]


def test_a_download_keeps_its_stricter_policy(ada):
    assert ada.get("/api/v1/experiments/csv/")["Content-Security-Policy"] == "sandbox; default-src 'none'"


def test_browsers_get_errors_as_pages(strict):
    answers = [
        (strict.get("/", headers=HTML | {"Host": "rebound.example"}), 400, "POLYAXON_ALLOWED_HOSTS"),
        (strict.get("/admin/", headers=HTML, follow=True), 403, "The admin is for staff."),
        (strict.post("/logout/", headers=HTML), 403, "The form is stale"),
        (strict.get("/none", headers=HTML), 404, "no such page"),
        (strict.get("/projects/<b>/", headers=HTML), 404, "&lt;b&gt;"),
    ]

    for answer, status, words in answers:
        assert (answer.status_code, answer["Content-Type"]) == (status, "text/html; charset=utf-8")
        assert words in answer.text
    assert "No such route" in strict.get("/api/v1/none", headers=HTML).json()["detail"]


def test_a_crash_shows_no_detail(strict, monkeypatch):
    strict.raise_request_exception = False
    monkeypatch.setattr(Me, "get", lambda *args: 1 / 0)
    monkeypatch.setattr("polyaxon.server.web.views.base.Page.get_context_data", lambda *args: 1 / 0)

    page, api = strict.get("/", headers=HTML), strict.get("/api/v1/me/", headers=HTML)

    assert page.status_code == 500
    assert "Server error</h1>" in page.text
    assert "division" not in page.text
    assert api.json() == {"detail": "Something went wrong; the server's log says what."}
