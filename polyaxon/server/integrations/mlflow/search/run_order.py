"""Orders runs as MLflow does: numbers, then NaN, then those without the value; ties by the latest start, then by id."""

import zlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Case, F, Q, QuerySet, TextField, When
from django.db.models.functions import Coalesce, Concat, Substr

from polyaxon.query.fields import Type
from polyaxon.query.mlflow.grammars import Family
from polyaxon.query.mlflow.parsing import OrderKey
from polyaxon.query.params import HEAD_LENGTH
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.lists.keyset import Position, Sorting, Stretch
from polyaxon.server.experiments.lists.ordering import scan_for
from polyaxon.server.experiments.lists.sql import ByCodePoint
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.integrations.mlflow import runs
from polyaxon.server.integrations.mlflow.models import Tag
from polyaxon.server.integrations.mlflow.search import asking, run_fields
from polyaxon.server.integrations.mlflow.search.comparing import InCodePointOrder
from polyaxon.server.metrics.models import Summary

TIE_BREAKS = (OrderKey(Family.ATTRIBUTE, "start_time", descending=True), OrderKey(Family.ATTRIBUTE, "run_id"))


class RunOrder:
    def __init__(self, rows: QuerySet[Experiment], order: Sequence[OrderKey], *, are_few: bool) -> None:
        """Few rows are just sorted. Others are looked for along the index of the first key."""
        self._sorting = Sorting(rows)
        self._stamp = zlib.crc32(repr(list(order)).encode())
        named = {(key.family, key.key) for key in order}
        ties = [key for key in TIE_BREAKS if (key.family, key.key) not in named]
        stretches = [self._add(key) for key in (*order, *ties)]
        self._keyset = self._sorting.keyset(() if are_few else stretches[0])

    def page(self, size: int, token: Any) -> tuple[list[int], dict[str, str]]:
        """Returns the experiments' ids, and the `next_page_token` field if more follow.

        A token holds the last run's values and no offset, so a script that deletes what it has read skips nothing.
        """
        found = self._keyset.positions(size + 1, self._position_in(token) if token else None, scan_for(size))
        more = {"next_page_token": asking.encoded([self._stamp, *found[size - 1]])} if found[size:] else {}
        return [position[-1] for position in found[:size]], more

    def _position_in(self, token: Any) -> Position:
        try:
            stamp, *values = asking.decoded(token)
            if stamp == self._stamp:
                return self._keyset.checked(values)
        except (ValueError, TypeError):
            pass
        raise Refused(asking.BAD_TOKEN)

    def _add(self, key: OrderKey) -> list[Stretch]:
        match key.family, key.key:
            case Family.METRIC, _:
                return self._add_metric(key)
            case Family.PARAM, _:
                return self._add_param(key)
            case Family.TAG, runs.NAME_TAG:
                self._sorting.add(InCodePointOrder(runs.NAME), Type.TEXT, key.descending)
            case Family.TAG, _:
                return self._add_tag(key)
            case _, "run_id":
                self._sorting.add(runs.RUN_ID, UUID, key.descending, may_be_null=False)
            case _, "start_time":
                self._sorting.add(runs.START_TIME, Type.TIME, key.descending, may_be_null=False)
            case _, "end_time":
                self._sorting.add(runs.END_TIME, Type.TIME, key.descending)
            case _:
                self._sorting.add(InCodePointOrder(run_fields.TEXTS[key.key]), Type.TEXT, key.descending)
        return []

    def _add_metric(self, key: OrderKey) -> list[Stretch]:
        joined = self._sorting.join("summaries", name=key.key)
        number = self._sorting.add(F(f"{joined}__furthest"), Type.METRIC, key.descending)
        is_nan = Q(**{f"{joined}__furthest__isnull": True, f"{joined}__furthest_step__isnull": False})
        nan = self._sorting.add(Case(When(is_nan, then=0)), Type.INTEGER, key.descending)
        index = Summary.objects.filter(name=key.key)
        return [Stretch(number, index, "furthest"), Stretch(nan, index.filter(furthest=None))]

    def _add_param(self, key: OrderKey) -> list[Stretch]:
        joined = self._sorting.join("indexed_params", name=key.key, type__in=run_fields.LEAVES)
        if run_fields.respelt(key.key).exists():
            indexed = When(**{f"{joined}__text__isnull": False}, then=Concat(f"{joined}__text", f"{joined}__rest"))
            self._add_text(Coalesce(run_fields.spelling_of(key.key), Case(indexed), output_field=TextField()), key)
            return []
        head = self._sorting.add(F(f"{joined}__text"), Type.TEXT, key.descending)
        self._sorting.add(F(f"{joined}__rest"), Type.TEXT, key.descending)
        return [Stretch(head, Param.objects.filter(name=key.key), "text", has_tail=True)]

    def _add_tag(self, key: OrderKey) -> list[Stretch]:
        head = self._add_text(F(f"{self._sorting.join('mlflow_tags', key=key.key)}__value"), key)
        return [Stretch(head, Tag.objects.filter(key=key.key).annotate(head=ByCodePoint("value")), "head", True)]

    def _add_text(self, text: Any, key: OrderKey) -> str:
        """Adds a text as two keys: the start, which an index may hold, and the rest."""
        head = self._sorting.add(ByCodePoint(text), Type.TEXT, key.descending)
        self._sorting.add(InCodePointOrder(Substr(text, HEAD_LENGTH + 1)), Type.TEXT, key.descending)
        return head
