"""The menu of a project's saved views, on its list and on a comparison of its runs."""

from typing import Any, NamedTuple
from urllib.parse import quote

from polyaxon.server.accounts.models import User
from polyaxon.server.projects.access import role_in
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.saved_views.actions import role_to_change
from polyaxon.server.saved_views.models import CHART_SETTINGS, LIST_SETTINGS, SavedView


class MenuEntry(NamedTuple):
    view: SavedView
    route: str
    may_change: bool


def views_menu(user: User, project: Project | None, shown: str | None, *, is_comparison: bool) -> dict[str, Any] | None:
    """Returns the template's variables. `shown` is the name of the view that the page was opened from."""
    if not project:
        return None
    role, route = role_in(user, project), f"projects/{project.name}/views/"
    entries = [
        MenuEntry(view, f"{route}{quote(view.name, safe='')}/", role in role_to_change(view, user).or_higher)
        for view in sorted(project.views.select_related("user"), key=lambda view: view.name.casefold())
    ]
    current = next((one for one in entries if (one.view.name, one.view.is_comparison) == (shown, is_comparison)), None)
    return {
        "entries": entries,
        "current": current,
        "may_save": role in Role.MEMBER.or_higher,
        "script": {
            "route": route,
            "keys": None if is_comparison else LIST_SETTINGS,
            "chartKeys": CHART_SETTINGS,
            "saved": current and current.view.settings,
        },
    }
