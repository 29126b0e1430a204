"""Formats experiments and their jobs for people to read."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

import click

from polyaxon.cli.nested_runs import show_nested_runs
from polyaxon.cli.output import print_json, print_table, printable
from polyaxon.client import Json
from polyaxon.spec.kinds import TRAITS, Kind, Traits
from polyaxon.spec.quantities import SIZES
from polyaxon.spec.scalars import rounded

COLOURS = {"succeeded": "green", "failed": "red", "stopped": "yellow"}
LAST_LINES_SHOWN = 10
MAX_PAIRS = 20
DEFAULTS = {"kind": Kind.EXPERIMENT, "attempt": 1}
"""The values that `show_experiment` leaves out."""
PARENTS = {"step": "pipeline", "firing": "schedule"}
"""What a run's parent is called, by the run's relation to it. Any other is a group."""
FAMILIES = {"params": "params", "metric": "metrics", "min": "metrics_min", "max": "metrics_max"}


def show_experiment(experiment: Json, as_json: bool, *, with_last_lines: bool = True, more: Json | None = None) -> None:
    if as_json:
        print_json(experiment)
        return
    click.echo(status_line(experiment))
    for warning in experiment.get("gpu_warnings", []):
        click.echo(f"warning: {printable(warning)}")
    facts = {
        "name": experiment["name"],
        "kind": experiment["kind"],
        "project": experiment["project"],
        "backend": experiment["backend"],
        "origin": experiment["origin"],
        "attempt": experiment["attempt"],
        "priority": experiment["priority"],
        "tags": ", ".join(experiment["tags"]),
        "marked": ", ".join(mark for mark in ("archived", "bookmarked") if experiment[mark]),
        PARENTS.get(experiment.get("relation", ""), "group"): experiment["group"],
        "params": _pairs(experiment["params"]),
        "conflicts": _conflicts(experiment),
        "metrics": _pairs({name: number(value) for name, value in experiment["metrics"].items()}),
        "logged": _pairs({name: cell(value) for name, value in experiment.get("logged_outputs", {}).items()}),
        "steps": experiment.get("pipeline") and _steps(experiment["pipeline"]),
        "completions": _completions(experiment.get("completions", [])),
        **(_sweep(experiment) if experiment["sweep"] else {}),
        "mattered": "importance" in experiment and _importance(experiment["importance"]),
        "resources": _totals(experiment["total_resources"] or {}),
        "commit": experiment["commit"] and experiment["commit"] + " with changes" * bool(experiment["dirty"]),
        "image": experiment["image"],
        "time": elapsed(experiment),
        "logs": _expiry(experiment["logs_expired_at"]),
        "outputs": _expiry(experiment["outputs_expired_at"]) or experiment["outputs_path"],
        "note": experiment["usage_note"],
    }
    facts = {name: value for name, value in facts.items() if value} | (more or {})
    print_table((), ((f"  {name}", value) for name, value in facts.items() if value and value != DEFAULTS.get(name)))
    show_nested_runs(experiment, cell)
    if not experiment["jobs"]:
        return
    click.echo()
    show_jobs([job for job in experiment["jobs"] if job["attempt"] == experiment["attempt"]])
    if with_last_lines and experiment["last_lines"]:
        show_last_lines(experiment, experiment["culprit"])


def show_last_lines(experiment: Json, whose: str) -> None:
    click.echo(f"\nThe last lines of {printable(whose)}:")
    for line in experiment["last_lines"][-LAST_LINES_SHOWN:]:
        click.echo(f"  {printable(line)}")


def show_jobs(jobs: Sequence[Json]) -> None:
    """Prints a table of jobs. Of a replica that was restarted, it shows only the latest job of each completion."""
    latest = {(job["name"], job.get("completion")): job for job in jobs}
    starts = Counter((job["name"], job.get("completion")) for job in jobs)
    restarts = {key: job["restart"] if key[1] is None else starts[key] - 1 for key, job in latest.items()}
    counts, turns = any(restarts.values()), any(job.get("completion") not in (None, job["index"]) for job in jobs)
    header = ("JOB", "STATUS", "REASON", "EXIT", "NODE", "CPU ASKED / PEAK", "MEMORY ASKED / PEAK")
    roles = list(dict.fromkeys(job["role"] for job in jobs)) if turns else []
    order = sorted(latest, key=lambda key: roles.index(latest[key]["role"])) if turns else latest
    rows = [(*_job_row(latest[key]), *[key[1]] * turns, *[restarts[key]] * counts) for key in order]
    print_table((*header, *["COMPLETION"] * turns, *["RESTARTS"] * counts), rows)


def traits_of(experiment: Json) -> Traits:
    """Returns the traits of its kind. A kind that only a newer server knows counts as a plain experiment."""
    return TRAITS.get(experiment["kind"], Kind.EXPERIMENT.traits)


def is_workflow(experiment: Json) -> bool:
    """Returns whether it has steps or firings, whose runs do its work."""
    return traits_of(experiment).has_steps or traits_of(experiment).has_firings


def noun_for(experiment: Json) -> str:
    return traits_of(experiment).noun if is_workflow(experiment) else "experiment"


def status_line(experiment: Json) -> str:
    status = click.style(experiment["status"], fg=COLOURS.get(experiment["status"]), bold=True)
    return f"{noun_for(experiment).capitalize()} {experiment['id']} {status}: {printable(experiment['message'])}"


def show_list(experiments: Iterable[Json], columns: Sequence[str]) -> None:
    """Prints a table of experiments. Chosen columns, such as `metric.loss`, replace the column of messages."""
    plain = ("id", "project", "kind", "name", "status")
    rows = []
    for e in experiments:
        # A schedule's message ends with how its last run went.
        message = _truncate(e["message"], 160) if traits_of(e).has_firings else _truncate(e["message"])
        chosen = [_column_value(e, column) for column in columns] or [message]
        rows.append((*(e[key] for key in plain), local_time(e["created_at"]), elapsed(e), *chosen))
    print_table((*map(str.upper, plain), "CREATED", "TIME", *(columns or ["MESSAGE"])), rows)


def backend_summary(me: Json) -> str:
    return f"{me['backend']} backend" + (f", namespace {me['namespace']}" if me["namespace"] else "")


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}"


def elapsed(experiment: Json) -> str | None:
    if experiment["duration"] is None:
        return None
    minutes, seconds = divmod(round(experiment["duration"]), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def amounts_asked(resources: Json) -> str:
    asked = {name: bounds.get("requests", bounds.get("limits")) for name, bounds in resources.items()}
    return ", ".join(f"{name} {rounded(amount)}{' MiB' * (name in SIZES)}" for name, amount in asked.items())


def number(value: object) -> object:
    return rounded(value) if isinstance(value, float) else value


def _column_value(experiment: Json, column: str) -> object:
    family, _, name = column.partition(".")
    value = experiment[FAMILIES[family]].get(name)
    conflict = family == "params" and experiment["param_conflicts"].get(name)
    return f"{cell(value)} (given {cell(conflict['given'])})" if conflict else cell(value)


def cell(value: object) -> object:
    value = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
    return _truncate(value, 40) if isinstance(value, str) else number(value)


def _conflicts(experiment: Json) -> str:
    found = {name: f"{one['logged']} (given {one['given']})" for name, one in experiment["param_conflicts"].items()}
    return f"the script logged {_pairs(found)}" if found else ""


def _totals(resources: Json) -> str:
    """Lists what all replicas ask for together, but for what the table of jobs shows."""
    return amounts_asked({name: bounds for name, bounds in resources.items() if name not in ("cpu", "memory")})


def _steps(pipeline: Json) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in pipeline["counts"].items())
    return f"{counts or 'none'}; up to {pipeline['concurrency']:,} at once"


def _expiry(stamp: str | None) -> str | None:
    return stamp and f"expired at {local_time(stamp)}"


def _pairs(values: Json) -> str:
    shown = [f"{name}={value}" for name, value in islice(values.items(), MAX_PAIRS)]
    return ", ".join(shown + [f"and {len(values) - MAX_PAIRS} more"] * (len(values) > MAX_PAIRS))


def _sweep(group: Json) -> Json:
    sweep, best = group["sweep"], group["best"]
    counts = ", ".join(f"{count} {status}" for status, count in group["counts"].items())
    limit = f"up to {sweep['max_trials']} trials" if sweep["max_trials"] else "no limit on trials"
    goal = "" if sweep.get("goal") is None else f", until {sweep['metric']} reaches {number(sweep['goal'])}"
    facts = {
        "search": f"{sweep['algorithm']}, {sweep['concurrency']} at once, {limit}{goal}",
        "trials": counts and f"{counts}; `polyaxon ls --group {group['id']}` lists them",
        "best": best and f"#{best['id']}, {_score(group)}{_setting(best)}",
    }
    return facts | _seeds(group) if sweep.get("seed_axes") else facts


def _seeds(group: Json) -> Json:
    sweep, best = group["sweep"], group["best"]
    over = ",".join(sweep["seed_axes"])
    facts = {
        "seeds": f"{sweep['seeds']} for each setting; `polyaxon ls --group {group['id']} --group-over {over}` ranks the"
        " settings, and `seed_axis: false` in hptuning would rank single trials"
    }
    if not best:
        return facts
    spread = "" if best["std"] is None else f" (standard deviation {rounded(best['std'], 3)})"
    mean = f"mean {_score(group)}{spread} of {len(best['trials'])} seeds"
    return facts | {
        "best": mean + _setting(best),
        "typical": f"#{best['id']}, of {', '.join(f'#{pk}' for pk in best['trials'][:MAX_PAIRS])}",
    }


def _score(group: Json) -> str:
    """Returns the best's score, named as the column of a list that holds it."""
    report, best = group["sweep"].get("score") or "last", group["best"]
    return f"{'' if report == 'last' else f'{report}.'}{best['metric']}={number(best['value'])}"


def _setting(best: Json) -> str:
    return f", with {_pairs(best['searched'])}" if best.get("searched") else ""


def _importance(found: Json) -> str:
    shares = ", ".join(f"{name} {share:.0%}" for name, share in islice(found["params"].items(), MAX_PAIRS))
    of = f" of how {found['metric']} varies among {found['trials']} trials."
    return " ".join([*[shares + of] * bool(shares), *found["notes"]])


def _completions(batches: Sequence[Json]) -> str:
    done, total = sum(batch["succeeded"] for batch in batches), sum(batch["total"] for batch in batches)
    failed = [f"; {batch['role']} gave up {batch['failed_indexes']}" for batch in batches if batch["failed_indexes"]]
    return f"{done} of {total} succeeded{''.join(failed)}" if total > 1 else ""


def _job_row(job: Json) -> tuple[object, ...]:
    uses = (_usage(job, "cpu", ""), _usage(job, "memory", " MiB"))
    return job["name"], job["status"], job["reason"], job["exit_code"], job["node"], *uses


def _usage(job: Json, resource: str, unit: str) -> str:
    bounds = job["resources"].get(resource, {})
    amounts = (bounds.get("requests", bounds.get("limits")), job["peak"][resource])
    return " / ".join("-" if amount is None else f"{rounded(amount)}{unit}" for amount in amounts)


def _truncate(text: str, width: int = 70) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
