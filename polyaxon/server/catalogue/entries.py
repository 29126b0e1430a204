"""Finds the entries that a user may see, and lets staff change them."""

import re
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from pydantic import ValidationError

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.catalogue.models import Entry, EntryKind
from polyaxon.server.core.errors import Refused
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.creation import project_to_set_up
from polyaxon.server.projects.models import Project

NAME = re.compile(r"\w[-\w.]{0,252}", re.ASCII)


def granted_to(projects: Iterable[Project]) -> QuerySet[Entry]:
    return Entry.objects.filter(Q(all_projects=True) | Q(projects__in=projects)).distinct()


def visible_entries(user: User) -> QuerySet[Entry]:
    return Entry.objects.all() if user.is_staff else granted_to(visible_projects(user))


def find_entry(user: User, kind: EntryKind, name: str) -> Entry:
    if entry := visible_entries(user).filter(kind=kind, name=name).first():
        return entry
    raise Http404(f"The catalogue has no {kind} {name!r}.")


@transaction.atomic
def save_entry(user: User, kind: EntryKind, name: str, **changes: Any) -> Entry:
    """Creates an entry, or changes the given fields. Experiments submitted before keep what they were given."""
    _check_staff(user)
    if not NAME.fullmatch(name):
        raise Refused(f"{name!r} is no name for an entry; use up to 253 letters, digits, '-', '_' and '.'.")
    if "location" in changes:
        changes["location"] = _checked_location(kind, name, changes["location"])
    else:
        find_entry(user, kind, name)
    names = changes.pop("projects", None)
    added, removed = changes.pop("add_projects", ()), changes.pop("remove_projects", ())
    if twice := {*added} & {*removed}:
        raise Refused(f"The {kind} {name} cannot be both granted to {min(twice)} and taken from it.")
    old = Entry.objects.select_for_update().filter(kind=kind, name=name).first()
    before = _grantees(old) if old else set()
    entry, _ = Entry.objects.update_or_create(kind=kind, name=name, defaults=changes)
    if names is not None:
        entry.projects.set([_project(user, name) for name in names])
    entry.projects.add(*(_project(user, name) for name in added))
    entry.projects.remove(*(_project(user, name) for name in removed))
    after = _grantees(entry)
    if not old:
        record(user, Action.ENTRY_ADDED, None, str(entry))
    _audit(user, Action.GRANTED, entry, after - before)
    _audit(user, Action.REVOKED, entry, before - after)
    if old and old.location != entry.location:  # the same grant now opens something else
        _audit(user, Action.ENTRY_CHANGED, entry, before & after)
        if not before & after:
            record(user, Action.ENTRY_CHANGED, None, str(entry))
    return entry


@transaction.atomic
def delete_entry(user: User, kind: EntryKind, name: str) -> None:
    _check_staff(user)
    entry = find_entry(user, kind, name)
    _audit(user, Action.REVOKED, entry, _grantees(entry))
    record(user, Action.ENTRY_DELETED, None, str(entry))
    entry.delete()


def _grantees(entry: Entry) -> set[Project | None]:
    """Returns the projects that an entry is granted to. None stands for all projects."""
    return {*entry.projects.all(), *([None] if entry.all_projects else [])}


def _audit(user: User, action: Action, entry: Entry, grantees: set[Project | None]) -> None:
    for project in grantees:
        record(user, action, project, str(entry) if project else f"{entry}, for all projects")


def _check_staff(user: User) -> None:
    if not user.is_staff:
        raise PermissionDenied("Only staff may change the catalogue.")


def _checked_location(kind: EntryKind, name: str, location: dict[str, Any]) -> dict[str, Any]:
    try:
        return kind.shape.model_validate(location | {"name": name}).model_dump(exclude={"name"}, exclude_defaults=True)
    except ValidationError as error:
        places = ((".".join(["location", *map(str, found["loc"])]), found["msg"]) for found in error.errors())
        raise Refused("\n".join(f"{place}: {why.removeprefix('Value error, ')}" for place, why in places)) from None


def _project(user: User, name: str) -> Project:
    return Project.objects.filter(name=name).first() or project_to_set_up(user, name)
