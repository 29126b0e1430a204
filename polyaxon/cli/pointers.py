"""Says where to look when a run has no results of its own, because other runs did its work."""

from collections.abc import Iterator
from contextlib import contextmanager

from polyaxon.cli.display import is_workflow, traits_of
from polyaxon.cli.output import BadInput, printable
from polyaxon.client import ApiError, Client, Json


def where_to_look(client: Client, run: Json, command: str, what: str | None = None) -> str | None:
    """Returns a sentence for a pipeline, a schedule or a reused step. `what` is what the command would have shown."""
    pk, traits, what = run["id"], traits_of(run), what or command
    if traits.has_steps:
        states = (state for step in client.steps(pk) for state in step["items"] or [step])
        with_runs = [state for state in states if state["experiment"]]
        sentence = f"A pipeline has no {what} of its own; its steps do. `polyaxon get {pk}` lists their runs"
        if not with_runs:
            return f"{sentence}."
        last = with_runs[-1]
        return f"{sentence}, such as {printable(last['name'])}'s: `polyaxon {command} {last['experiment']}`."
    if traits.has_firings:
        latest = next(client.experiments(group=pk, limit=1), None)
        sentence = f"A schedule has no {what} of its own; its runs do."
        if not latest:
            return f"{sentence} It has started none yet."
        return f"{sentence} `polyaxon get {pk}` lists them, and the latest is `polyaxon {command} {latest['id']}`."
    if run["reason"] == "reused" and run["origin"]:
        return f"Experiment {pk} reused #{run['origin']}, which did the work: `polyaxon {command} {run['origin']}`."
    return None


@contextmanager
def pointing(client: Client, pk: int, command: str) -> Iterator[None]:
    """Replaces the server's refusal to give a file of a pipeline or a schedule."""
    try:
        yield
    except ApiError:
        if is_workflow(run := client.get(pk)):
            raise BadInput(where_to_look(client, run, command) or "") from None
        raise
