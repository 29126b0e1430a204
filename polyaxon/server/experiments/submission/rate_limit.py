"""Limits how fast a user makes experiments. The count is in the database, so it holds for all processes."""

import time

from django.conf import settings
from django.db.models.functions import Greatest
from rest_framework.exceptions import Throttled

from polyaxon.server.accounts.models import User

MINUTE = 60


def count_submission(user: User) -> None:
    """Counts a submission, or raises Throttled. Each takes its share of a minute, at most a minute ahead."""
    if (most := settings.SUBMISSIONS_A_MINUTE) <= 0:
        return
    now, share = time.time(), MINUTE / most
    with_room = User.objects.filter(pk=user.pk, submissions_booked_until__lte=now + MINUTE - share)
    if not with_room.update(submissions_booked_until=Greatest("submissions_booked_until", now) + share):
        raise Throttled(share, f"A user may make {most:,} experiments a minute (POLYAXON_SUBMISSIONS_A_MINUTE).")
