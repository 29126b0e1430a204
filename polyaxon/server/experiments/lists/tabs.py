"""The tabs of a list in the browser, each of which adds a term to the query."""

TABS = {"": "independent:true", "all": "", "bookmarked": "bookmarked:true", "archived": "archived:true"}


def scope_of(tab: str, is_of_group: bool) -> str:
    return "" if is_of_group and not tab else TABS[tab]


def query_in_tab(query: str, tab: str, is_of_group: bool) -> str:
    return ",".join(filter(None, [query, scope_of(tab, is_of_group)]))
