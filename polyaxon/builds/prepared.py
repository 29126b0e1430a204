"""What a build depends on whose context its init steps prepare, and which the server therefore cannot see."""

import hashlib
import json
import re

from polyaxon.builds.inputs import ARCHITECTURE
from polyaxon.spec.init import Clone, Copy, Write
from polyaxon.spec.workload import Build, Workload

COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
READS_FILES = re.compile(r"^\s*(COPY|ADD|RUN\s+--mount)", re.IGNORECASE | re.MULTILINE)


def reads_code(build: Build) -> bool:
    """Says whether it may read the uploaded code. A generated Dockerfile that only runs commands does not."""
    written = [step.content for step in build.init if isinstance(step, Write) and step.path == build.dockerfile]
    return not written or bool(READS_FILES.search(written[-1])) or any(isinstance(step, Copy) for step in build.init)


def is_repeatable(build: Build) -> bool:
    """Says whether the same steps prepare the same files. A branch, a volume or a run's outputs may have changed."""
    return all(
        COMMIT.fullmatch(step.revision)
        if isinstance(step, Clone)
        else isinstance(step, Write) or not (step.run or step.volume)
        for step in build.init
    )


def fingerprint(spec: Workload, code: str | None, repository: str) -> str:
    inputs = {
        "build": spec.build.model_dump(mode="json"),
        "code": code,
        "environment": spec.environment.model_dump(
            include={"env", "secret_refs", "config_map_refs", "data_refs", "connections"}
        ),
        "architecture": [settings.node_selector.get(ARCHITECTURE) for settings in spec.all_settings()],
        "repository": repository,
    }
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
