from datetime import timedelta

import pytest
from django.db.models import F

from polyaxon.server.scheduler.leadership import TERM, claim
from polyaxon.server.scheduler.models import Leadership

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.django_db, pytest.mark.sql]


def age(by):
    Leadership.objects.update(renewed_at=F("renewed_at") - by)


def test_the_lead_passes_only_when_a_whole_term_has_gone_without_renewal():
    assert claim("first") is True
    assert claim("second") is False

    age(TERM / 2)
    assert claim("second") is False
    assert claim("first") is True
    age(TERM / 2)
    assert not claim("second")

    age(TERM / 2 + timedelta(seconds=1))
    assert claim("second") is True
    assert claim("first") is False
