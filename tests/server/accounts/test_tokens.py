import base64
import hashlib
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from polyaxon.home import Home
from polyaxon.server.accounts import tokens
from polyaxon.server.accounts.models import Token, User

pytestmark = pytest.mark.usefixtures("database")


def status_with(token):
    return Client().get("/api/v1/me/", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_token_is_shown_once_stored_hashed_and_revoked_by_its_user_alone(ada, outsider):
    made = ada.post("/api/v1/tokens/", {"name": "ci", "expires_in": "2h"}, "json").json()
    row = Token.objects.get(pk=made["id"])
    assert row.digest == hashlib.sha512(made["token"].encode()).hexdigest()
    assert abs(row.expires_at - row.created_at - timedelta(hours=2)) < timedelta(seconds=5)
    assert made["last_used_at"] is None
    assert status_with(made["token"]) == 200

    listed = ada.get("/api/v1/tokens/").json()["results"]
    assert [(t["name"], t["current"], "token" in t) for t in listed] == [("ci", False, False), ("unnamed", True, False)]
    assert listed[0]["last_used_at"]
    assert outsider.delete(f"/api/v1/tokens/{row.pk}/").status_code == 404
    assert ada.delete(f"/api/v1/tokens/{row.pk}/").status_code == 204
    assert status_with(made["token"]) == 401


def test_a_token_ends_with_its_time_or_its_account(member):
    brief, lasting = tokens.issue_token(member, "brief", timedelta(days=1)), tokens.issue_token(member, "lasting")
    Token.objects.filter(name="brief").update(expires_at=timezone.now())

    assert status_with(brief) == 401
    assert status_with(lasting) == 200
    assert [token.name for token in tokens.tokens_of(member)] == ["lasting"]
    User.objects.update(is_active=False)
    assert status_with(lasting) == 401


@pytest.mark.parametrize(
    ("life", "words"), [("soon", "not a duration"), ("30", "no unit"), ("0s", "at once"), ("999d", "365d at most")]
)
def test_a_bad_life_is_named(ada, life, words):
    assert words in ada.post("/api/v1/tokens/", {"name": "ci", "expires_in": life}, "json").json()["detail"]


def test_revoking_the_embedded_owners_token_replaces_it(settings, tmp_path, root):
    settings.EMBEDDED, settings.HOME = True, Home(tmp_path)
    tokens.ensure_owner(settings.HOME)
    old = settings.HOME.token_file.read_text()

    tokens.revoke(root.tokens.get())

    assert status_with(old) == 401
    assert status_with(settings.HOME.token_file.read_text()) == 200


def test_no_token_is_printed_for_a_deactivated_account(member):
    User.objects.update(is_active=False)

    with pytest.raises(CommandError, match="member is deactivated"):
        call_command("token", "member")


def test_a_password_buys_a_token_under_any_spelling_that_the_sign_in_page_takes(client):
    User.objects.create_user("caf\u00e9", password="right horse battery")
    basic = base64.b64encode("cafe\u0301 :right horse battery".encode()).decode()

    answer = client.post(
        "/api/v1/tokens/", {"name": "ci"}, "application/json", headers={"Authorization": f"Basic {basic}"}
    )

    assert answer.status_code == 201
