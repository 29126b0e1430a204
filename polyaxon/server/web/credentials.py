import re

from polyaxon.server.experiments.models import Experiment

SECRET_NAME = re.compile(
    "(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH(ORIZATION)?)(?![A-Z])", re.IGNORECASE
)


def credentials_of(experiment: Experiment) -> set[str]:
    """What was kept out of the file, and given with `--env` under such a name, may well be one. No page shows it."""
    return {name for name in experiment.given.get("env", {}) if SECRET_NAME.search(name)}
