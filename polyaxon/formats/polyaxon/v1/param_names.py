"""Refuses a `-P` name that would set nothing, since the run would be listed with a value that it never had."""

from collections.abc import Iterable, Mapping

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.polyaxon.v1.params import Params, ParamSources
from polyaxon.spec import nested

MAX_NAMES_SHOWN = 10


def check_names(sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> None:
    """Reports unknown names among one trial's params. An axis only gets a warning: the script may read it."""
    values = params.values()
    for name, at in sources.given.items():
        root = sources.root_of(name, searched)
        if name in searched or sources.has(name) or (root and root not in values):  # that one has its own error
            continue
        if sources.declared and not root:  # it has been reported as undeclared
            continue
        if not (_is_known_key(name, sources, searched, params) if name in params.nested else sources.usage.uses(name)):
            advice = _advice(name, _known(sources, searched, params), sources.usage.words)
            at.error(f"the file neither has nor uses a param {name}; {advice}")
    for name, at in searched.items():
        if name in params.nested and not _is_known_key(name, sources, searched, params):
            advice = _advice(name, params.added[name])
            at.warning(f"this adds a key that {sources.root_of(name, searched)} does not have; {advice}")


def _is_known_key(name: str, sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> bool:
    """A map that the file leaves empty takes any key."""
    root = sources.root_of(name, searched) or name
    if name not in params.added or (sources.has(root) and not params.added[name]):
        return True
    return sources.usage.uses_key(root, name.rpartition(".")[2])


def _known(sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> list[str]:
    own = {name: value for name, value in params.values().items() if sources.has(name) or name in searched}
    names = [*searched, *(name for name, _ in nested.walk(own) if name not in params.added)]
    return list(dict.fromkeys([*names, *sources.declared]))


def _advice(name: str, known: list[str], mentioned: Iterable[str] = ()) -> str:
    # `lr` for `optim.lr` is no misspelling, but as likely a mistake.
    if within := next((other for other in known if other.endswith(f".{name}")), None):
        return f"did you mean {within}?"
    if near := did_you_mean(name, [*known, *sorted(set(mentioned) - {name})]):
        return near
    listed = ", ".join(known[:MAX_NAMES_SHOWN]) + (", ..." if known[MAX_NAMES_SHOWN:] else "")
    return (f"it has {listed}; " if known else "") + "if the script reads this one, add it to params"
