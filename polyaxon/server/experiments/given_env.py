"""The variables that were given with `--env`. They belong to the user who gave them."""

from collections.abc import Mapping
from contextlib import suppress

from polyaxon.formats.core.reading import Source
from polyaxon.formats.reader import checked_env, read
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.experiments.models import Experiment
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.secret_variables import looks_secret


def all_of(run: Experiment) -> dict[str, str]:
    """Gives them all, whoever gave them."""
    return dict(run.given.get("env", {}))


def secrets_of(run: Experiment) -> dict[str, str]:
    return {name: value for name, value in all_of(run).items() if looks_secret(name, value)}


def usable_by(run: Experiment, user: User) -> dict[str, str]:
    return all_of(run) if all_of(run) and run.user_id == user.pk and _is_own(run) else {}


def hidden_from(run: Experiment, user: User) -> set[str]:
    """Gives the names whose values no page shows to this user. Those that look secret are shown to nobody."""
    return set(secrets_of(run) if usable_by(run, user) else all_of(run))


def replace(clone: Experiment, origin: Experiment, more: Mapping[str, str]) -> list[str]:
    """Gives a new run the origin's variables that its user may use, and `more`. Returns the names left behind."""
    more = checked_env(more)
    env = usable_by(origin, clone.user) | more
    left = sorted(all_of(origin).keys() - env.keys())
    clone.env_is_own = True
    if left or more:
        variables = {name: value for name, value in clone.spec.environment.env.items() if name not in left}
        variables |= {name: value for name, value in (_of_the_file(origin) if left else {}).items() if name in left}
        environment = clone.spec.environment.model_copy(update={"env": variables | more})
        clone.replace_spec(clone.spec.model_copy(update={"environment": environment}))
        clone.given = clone.given | {"env": env}
    return left


def _of_the_file(run: Experiment) -> dict[str, str]:
    """Reads the file again, since the resolved spec has lost the values that `--env` replaced."""
    sources, files = [Source(**source) for source in run.sources], (run.group or run).given.get("files", {})
    with suppress(InvalidSpec):  # an earlier release may have taken a file that this one refuses
        return read(sources, run.given.get("params", {}), {}, files).spec.environment.env
    return {}


def _is_own(run: Experiment) -> bool:
    """Version 0.1.0 copied them into another user's restart, so its rows are traced back to a submission."""
    if run.env_is_own:
        return True
    if earlier := run.group or run.origin:
        return earlier.user_id == run.user_id and _is_own(earlier)
    # Its origin may have been deleted, and an automatic build has none.
    submissions = run.project.events.filter(action=Action.SUBMITTED)
    return submissions.filter(experiment_id=run.pk).exists() or not submissions.exclude(actor=run.user_id).exists()
