"""Decides who may see and reuse the variables that were given with `--env`. They belong to who gave them."""

from collections.abc import Mapping
from contextlib import suppress

from polyaxon.formats.reader import checked_env, read
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.secret_variables import looks_secret


def secrets_of(run: Experiment | Draft) -> dict[str, str]:
    return {name: value for name, value in run.given.env.items() if looks_secret(name, value)}


def usable_by(run: Experiment, user: User) -> dict[str, str]:
    return run.given.env if run.user_id == user.pk and run.given.env_is_own else {}


def hidden_from(run: Experiment, user: User) -> set[str]:
    """Gives the names whose values no page shows to this user. Those that look secret are shown to nobody."""
    return set(secrets_of(run) if usable_by(run, user) else run.given.env)


def replaced(variables: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Returns those of a file's variables that `env` replaces."""
    return {name: value for name, value in variables.items() if name in env}


def carried_over(clone: Draft, origin: Experiment, more: Mapping[str, str]) -> tuple[Draft, list[str]]:
    """Gives a new run the origin's variables that its user may use, and `more`. Also returns the names left behind."""
    env = usable_by(origin, clone.user) | (more := checked_env(more))
    left = sorted(origin.given.env.keys() - env.keys())
    variables = {name: value for name, value in clone.spec.environment.env.items() if name not in left}
    variables |= {name: value for name, value in (_of_the_file(origin) if left else {}).items() if name in left}
    own = {name: value for name, value in variables.items() if name not in origin.given.env}
    clone = clone.with_given(env=env, env_is_own=True, replaced_env=replaced(own | origin.given.replaced_env, env))
    return clone.with_spec(clone.spec.with_env(variables | more)), left


def _of_the_file(run: Experiment) -> dict[str, str]:
    """Returns the file's own variables, since the stored operation has lost the values that `--env` replaced."""
    with suppress(InvalidSpec):  # an earlier release may have taken a file that this one refuses
        reading = read(run.sources, run.given.params, {}, (run.parent or run).given.files)
        return reading.spec.environment.env | run.given.replaced_env
    return run.given.replaced_env
