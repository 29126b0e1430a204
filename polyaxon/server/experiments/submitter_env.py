"""Keeps the environment of the shell that submitted a run, for its local jobs.

The embedded server keeps it in private files of its home, so it is in neither the database nor a backup.
"""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from polyaxon.backends.base import Rejected
from polyaxon.backends.command import THREAD_COUNTS
from polyaxon.backends.registry import capabilities
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment, new_key
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spawners.registry import SET_BY_SPAWNERS
from polyaxon.spec.secret_variables import looks_secret
from polyaxon.storage.files import write_atomically

SECRETS_KEPT_FOR = timedelta(days=7)
"""How long after a run's end its secrets stay, so that it can be started again from the browser."""
UNCLAIMED_KEPT_FOR = 3600
"""The seconds for which files stay that no row names. They are written just before that row."""

FINDS_PROGRAMS = re.compile(r"PATH|VIRTUAL_ENV|CONDA_\w+|PYTHONPATH|PYTHONHOME|LD_LIBRARY_PATH")
PLACE_IN_A_GANG = re.compile(
    r"(LOCAL_|NODE_|GROUP_|ROLE_)?(RANK|WORLD_SIZE)|TF_CONFIG|(DMLC|PET|TORCHELASTIC|OMPI_COMM|PMIX?)_\w+"
    r"|HOROVOD_(LOCAL_|CROSS_)?(RANK|SIZE)|SLURM_(PROCID|LOCALID|NODEID|NTASKS\w*|NPROCS|NNODES|STEP\w*)"
)
SET_FOR_A_JOB = re.compile("|".join([SET_BY_SPAWNERS, "CUDA_VISIBLE_DEVICES", *THREAD_COUNTS]))
MLFLOW_SERVER = ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_TOKEN", "MLFLOW_RUN_ID")


def attached(draft: Draft, offered: Mapping[str, str], origin: Experiment | None = None) -> Draft:
    """Gives a validated draft its environment, with a note on each surprise. Call it just before `create`.

    A run that repeats `origin` starts from that one's environment, and finds its programs where that one did.
    """
    if not capabilities(draft.backend).same_machine:
        return draft
    env, (earlier, forgotten) = _for_a_job(offered), _inherited(origin, draft.user) if origin else ({}, [])
    env = earlier | env | _finding_programs(earlier)
    own = draft.spec.environment.env
    notes = _notes({name: value for name, value in offered.items() if name not in own}, env)
    if origin and forgotten is None and not offered:
        notes.append(f"the environment of #{origin.pk} is not in a backup; `polyaxon restart` sends your shell's")
    elif origin and (missing := sorted(set(forgotten or ()) - env.keys() - own.keys())):
        notes.append(
            f"{', '.join(missing)} of #{origin.pk} looked secret, and went {SECRETS_KEPT_FOR.days} days after its end;"
            " `polyaxon restart` sends your shell's"
        )
    if not settings.EMBEDDED:  # its processes may share no disk, and only a caller who asks for that sends any
        return draft.with_notes(*notes).with_given(submitter_env=env)
    return replace(draft.with_notes(*notes), submitter_env_key=_store(env) if env else "")


def load(run: Experiment) -> dict[str, str]:
    """Returns the environment. Raises Rejected if it is lost, since the job must not run with another."""
    env, forgotten = _read(run)
    if forgotten is None or forgotten:
        raise Rejected(f"its submitter's environment is gone from {_folder()}; `polyaxon restart` sends yours")
    return env


def differences(first: Experiment, second: Experiment) -> dict[str, tuple[str, str]]:
    """Returns both values of each variable in which two runs' environments differ, but for forgotten secrets."""
    (one, forgotten), (other, _) = _read(first), _read(second)
    names = {name for name, _ in one.items() ^ other.items()}.difference(forgotten or ())
    return {name: (one.get(name, ""), other.get(name, "")) for name in names}


def forget_if_unused(key: str) -> None:
    if key and not Experiment.objects.filter(submitter_env_key=key).exists():
        for path in _paths(key):
            path.unlink(missing_ok=True)


def forget_expired() -> None:
    """Deletes the secrets of runs that ended long ago, and whatever a failed submission has left."""
    stored = {path.name.partition(".")[0]: path.stat().st_mtime for path in _folder().glob("[!.]*.json")}
    if not stored:
        return
    keys = Experiment.objects.exclude(submitter_env_key="").values_list("submitter_env_key", flat=True).distinct()
    recent = keys.filter(Q(finished_at=None) | Q(finished_at__gt=timezone.now() - SECRETS_KEPT_FOR))
    claimed = set(keys)
    for key in claimed - set(recent):
        _paths(key)[1].unlink(missing_ok=True)
    for key in stored.keys() - claimed:
        if stored[key] < time.time() - UNCLAIMED_KEPT_FOR:
            forget_if_unused(key)


def _for_a_job(offered: Mapping[str, str]) -> dict[str, str]:
    """Leaves out our own variables, and those that place a process in another job."""
    env = {
        name: value
        for name, value in offered.items()
        if not (name.startswith("POLYAXON_") or name == "CUDA_VISIBLE_DEVICES" or PLACE_IN_A_GANG.fullmatch(name))
    }
    if "POLYAXON_EXPERIMENT_INFO" in offered:  # it was submitted by a job, such as a notebook
        env = {name: value for name, value in env.items() if not SET_FOR_A_JOB.fullmatch(name)}
    if _is_this_server(env.get("MLFLOW_TRACKING_URI", "")):  # the job logs here as itself, not as its user
        return {name: value for name, value in env.items() if name not in MLFLOW_SERVER}
    if "MLFLOW_TRACKING_URI" not in env:
        env.pop("MLFLOW_RUN_ID", None)
    return env


def _is_this_server(uri: str) -> bool:
    host, port = settings.OWN_ADDRESS or ("", 0)
    try:
        parts = urlsplit(uri)
        if parts.port == port and parts.hostname in (host, "localhost", "127.0.0.1", "::1"):
            return True
    except ValueError:
        return False
    return uri.replace(f"{parts.username}:{parts.password}@", "").rstrip("/") == settings.JOB_API_URL


def _notes(offered: Mapping[str, str], env: Mapping[str, str]) -> list[str]:
    notes = []
    if "MLFLOW_TRACKING_URI" in offered and env.get("MLFLOW_TRACKING_URI"):
        notes.append("MLflow's calls go to your shell's MLFLOW_TRACKING_URI; unset it to have them recorded here")
    if "POLYAXON_EXPERIMENT_INFO" in offered:
        return notes
    if offered.get("CUDA_VISIBLE_DEVICES") not in (None, os.environ.get("CUDA_VISIBLE_DEVICES")):
        notes.append("your shell's CUDA_VISIBLE_DEVICES stays behind: a job sees the GPUs that its resources ask for")
    if names := sorted(filter(PLACE_IN_A_GANG.fullmatch, offered)):
        notes.append(f"your shell's {', '.join(names)} would place it in another job; `--env NAME` passes one on")
    return notes


def _inherited(origin: Experiment, user: User) -> tuple[dict[str, str], list[str] | None]:
    env, forgotten = _read(origin)
    return (env, forgotten) if origin.user_id == user.pk else (_finding_programs(env), [])


def _finding_programs(env: Mapping[str, str]) -> dict[str, str]:
    return {name: v for name, v in env.items() if FINDS_PROGRAMS.fullmatch(name) and not looks_secret(name, v)}


def _store(env: Mapping[str, str]) -> str:
    secret = {name: value for name, value in env.items() if looks_secret(name, value)}
    plain_file, secret_file = _paths(key := new_key())
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(plain_file, json.dumps({**env, **dict.fromkeys(secret)}))
    if secret:
        write_atomically(secret_file, json.dumps(secret))
    return key


def _read(run: Experiment) -> tuple[dict[str, str], list[str] | None]:
    """Returns the variables, and the names of those that have been deleted. The second is None if all are gone."""
    if not run.submitter_env_key:
        return run.given.submitter_env, []
    plain, secret = map(_content, _paths(run.submitter_env_key))
    found = plain | secret
    forgotten = [name for name, value in found.items() if value is None]
    return {name: value for name, value in found.items() if value is not None}, forgotten if plain else None


def _content(path: Path) -> dict[str, str | None]:
    try:
        return dict(json.loads(path.read_text()))
    except (FileNotFoundError, ValueError):  # a power cut may have emptied it
        return {}


def _paths(key: str) -> tuple[Path, Path]:
    return _folder() / f"{key}.json", _folder() / f"{key}.secret.json"


def _folder() -> Path:
    return Path(settings.HOME.path, "run", "environments")
