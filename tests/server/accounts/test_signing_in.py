import base64
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from polyaxon.server.accounts import passwords
from polyaxon.server.accounts.expiry import delete_expired
from polyaxon.server.accounts.models import LoginLink, PasswordTry, Token, User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.audit.models import Event
from polyaxon.server.services import access

pytestmark = pytest.mark.usefixtures("database")

RIGHT = "right horse battery"
JSON = "application/json"


def sign_in(password=RIGHT, username="member", address="192.0.2.1", client=None, **more):
    return (client or Client()).post(
        "/login/", {"username": username, "password": password, **more}, REMOTE_ADDR=address
    )


def who(client):
    return client.get("/api/v1/me/").json().get("username")


def as_user(user):
    return Client(headers={"Authorization": f"Bearer {issue_token(user)}"})


def link_for(user, **body):
    return as_user(user).post("/api/v1/me/login-link/", body, JSON).json()["link"]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/cluster/?a=1", "/cluster/?a=1"), ("//example.com/", "/"), ("/\\example.com", "/"), ("javascript:1", "/")],
)
def test_a_password_leads_to_a_page_of_ours(client, member, wanted, reached):
    assert sign_in(client=client, next=wanted)["Location"] == reached
    assert who(client) == "member"


@pytest.mark.parametrize("username", ["member", "nobody", "inactive", "root", "nul\0", "<b>"])
def test_every_failure_reads_the_same(client, member, root, username):
    User.objects.create_user("inactive", password="guess", is_active=False)

    page = sign_in("guess", username, client=client).text

    assert passwords.WRONG_CREDENTIALS in page
    assert "<b>" not in page
    assert who(client) is None


def test_failures_shut_the_door_for_a_while_and_knocking_does_not_prolong_it(member):
    assert [sign_in("guess").status_code for _ in range(7)] == [200] * 5 + [429] * 2
    refused = sign_in()
    assert refused.status_code == 429
    assert 880 < int(refused["Retry-After"]) <= 900
    assert PasswordTry.objects.count() == 5
    assert sign_in(address="192.0.2.2").status_code == 302

    PasswordTry.objects.update(created_at=F("created_at") - passwords.WINDOW)
    assert sign_in().status_code == 302


def test_failures_from_many_places_close_an_account_only_to_new_places(member):
    sign_in(address="192.0.2.200")
    for number in range(passwords.MAX_FAILURES_PER_ACCOUNT):
        sign_in("guess", address=f"192.0.2.{number}")

    assert sign_in(address="192.0.2.100").status_code == 429
    assert sign_in(address="192.0.2.200").status_code == 302
    assert Client().get(link_for(member)).status_code == 302


def test_one_network_cannot_try_many_accounts(member):
    for number in range(passwords.MAX_FAILURES_PER_ADDRESS):
        sign_in("guess", f"user-{number}", f"2001:db8::{number}")

    assert sign_in(address="2001:db8::ffff").status_code == 429
    assert sign_in(address="2001:db8:1::1").status_code == 302


def test_every_way_to_try_a_password_shares_one_count(member):
    def buy_token(password):
        basic = "Basic " + base64.b64encode(f"member:{password}".encode()).decode()
        return Client().post("/api/v1/tokens/", {"name": "n"}, JSON, headers={"Authorization": basic}).status_code

    def change(password):
        body = {"old_password": password, "new_password": "another fine phrase"}
        return as_user(member).post("/api/v1/me/password/", body, JSON).status_code

    assert buy_token(RIGHT) == 201
    assert buy_token("guess") == 401
    assert buy_token("guess") == 401
    assert change("guess") == 400
    assert change("guess") == 400
    sign_in("guess", address="127.0.0.1")
    assert [buy_token(RIGHT), change(RIGHT), sign_in(address="127.0.0.1").status_code] == [429] * 3


def test_the_admin_checks_no_password_itself(client, member):
    User.objects.update(is_staff=True)

    answer = client.post("/admin/login/?next=/admin/", {"username": "member", "password": RIGHT})

    assert answer["Location"] == "/login/?next=/admin/"
    assert who(client) is None


def test_a_link_works_once(client, member):
    link = link_for(member, next="/experiments/3/")

    assert client.get(link)["Location"] == "/experiments/3/"
    assert who(client) == "member"
    assert client.get(link)["Location"] == "/experiments/3/"
    assert "has been used" in Client().get(link).text


def test_an_expired_link_does_nothing(client, member):
    link = link_for(member)
    LoginLink.objects.update(expires_at=timezone.now())

    assert client.get(link).status_code == 403
    assert who(client) is None


def test_a_link_asks_first_if_another_site_sent_the_visitor_or_somebody_is_signed_in(client, member, root):
    link = link_for(member)
    assert "Sign in as member?" in client.get(link, headers={"Sec-Fetch-Site": "same-site"}).text
    assert who(client) is None
    client.force_login(root)
    assert "signs root out" in client.get(link).text

    client.post(link)
    assert who(client) == "member"


def test_an_invited_user_chooses_a_password(client, root):
    link = as_user(root).post("/api/v1/users/", {"username": "newcomer"}, JSON).json()["link"]

    assert "Choose a password" in client.get(link).text
    assert "too short" in client.post(link, {"password": "short", "again": "short"}).text
    assert "differ" in client.post(link, {"password": RIGHT, "again": "other"}).text
    assert who(client) is None
    client.post(link, {"password": RIGHT, "again": RIGHT})
    assert who(client) == "newcomer"
    assert sign_in(username="newcomer").status_code == 302
    assert Client().post(link, {"password": "x" * 12, "again": "x" * 12}).status_code == 403
    assert Event.objects.last().detail == "newcomer was made"


def test_an_invitation_that_is_sent_twice_signs_in_both_times_but_sets_no_second_password(root):
    link = as_user(root).post("/api/v1/users/", {"username": "newcomer"}, JSON).json()["link"]
    browsers = Client(), Client(), Client()

    for browser, password in zip(browsers, (RIGHT, RIGHT, "another fine phrase"), strict=True):
        answer = browser.post(link, {"username": "newcomer", "password": password, "again": password})

    assert list(map(who, browsers)) == ["newcomer", "newcomer", None]
    assert answer.status_code == 403
    assert "has been used" in answer.text


def test_a_new_password_lifts_the_lock_out_of_its_account_only(member, root):
    new = "another fine phrase"
    for number in range(passwords.MAX_FAILURES_PER_ACCOUNT):
        sign_in("guess", address=f"192.0.2.{number // 5}")
        sign_in("guess", "root")
    assert sign_in().status_code == 429
    assert sign_in(address="192.0.2.99").status_code == 429
    link = as_user(root).post("/api/v1/users/member/invitation/").json()["link"]

    Client().post(link, {"password": new, "again": new}, REMOTE_ADDR="192.0.2.50")

    assert sign_in(new).status_code == 302
    assert sign_in(new, address="192.0.2.99").status_code == 302
    assert sign_in("guess", "root").status_code == 429
    for number in range(passwords.MAX_FAILURES_PER_ACCOUNT):
        sign_in("guess", address=f"198.51.100.{number}")
    assert sign_in(new, address="192.0.2.50").status_code == 302


@pytest.mark.parametrize("name", [".", ".."])
def test_no_new_account_has_a_name_that_changes_a_route(root, name):
    answer = as_user(root).post("/api/v1/users/", {"username": name}, JSON)

    assert answer.status_code == 400
    assert "cannot be a username" in answer.text
    with pytest.raises(CommandError, match="cannot be a username"):
        call_command("invite", name)
    assert not User.objects.filter(username=name).exists()


def test_only_an_administrator_makes_accounts_and_invitations(member, root):
    User.objects.update(is_staff=True)

    def make(user, username):
        return as_user(user).post("/api/v1/users/", {"username": username}, JSON).status_code

    assert make(member, "new") == 403
    assert make(root, "Member") == 409
    assert make(root, "a b") == 400
    assert as_user(member).post("/api/v1/users/root/invitation/").status_code == 403
    assert as_user(root).post("/api/v1/users/nobody/invitation/").status_code == 404


def test_a_new_password_signs_the_other_browsers_out(client, member):
    other = Client()
    for browser in (client, other):
        sign_in(client=browser)

    def change(**body):
        return client.post("/api/v1/me/password/", body, JSON)

    assert "old_password" in change(new_password="another fine phrase").json()["detail"]
    assert "too common" in change(old_password=RIGHT, new_password="password123").json()["detail"]
    assert change(old_password=RIGHT, new_password="another fine phrase").status_code == 204
    assert who(client) == "member"
    assert who(other) is None


def test_a_user_without_a_password_sets_one(root):
    assert as_user(root).post("/api/v1/me/password/", {"new_password": RIGHT}, JSON).status_code == 204
    assert sign_in(username="root").status_code == 302


@pytest.mark.parametrize("route", ["/logout/", "/admin/logout/"])
def test_signing_out_ends_the_session_and_the_visits(client, root, submit, route):
    client.force_login(root)
    access.create_link(root, submit())

    assert client.get(route, follow=True).status_code == 405
    client.post(route, follow=True)

    assert who(client) is None
    assert root.visits.count() == 0
    assert Session.objects.count() == 0


def test_polling_writes_nothing(client, member):
    sign_in(client=client)
    script = as_user(member)
    who(script)

    with CaptureQueriesContext(connection) as queries:
        assert who(client) == who(script) == "member"

    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_what_has_expired_is_forgotten(member):
    def counts():
        return [model.objects.count() for model in (Session, LoginLink, Token, PasswordTry)]

    sign_in()
    sign_in("guess")
    link_for(member)
    delete_expired()
    assert counts() == [1, 1, 1, 2]

    past = timezone.now() - timedelta(hours=1)
    Session.objects.update(expire_date=past)
    LoginLink.objects.update(expires_at=past)
    Token.objects.update(expires_at=past)
    PasswordTry.objects.update(created_at=past)
    delete_expired()
    assert counts() == [0, 0, 0, 1]
