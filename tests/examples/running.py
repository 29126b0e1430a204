"""Runs an example through the real command line, as it is shipped."""

import json
import re
from dataclasses import dataclass

from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"


@dataclass(frozen=True)
class Run:
    jobs: dict[str, dict]
    log: str

    def each_jobs(self, field):
        return {name: job[field] for name, job in self.jobs.items()}

    def last_report(self):
        """The accuracy in percent, and the number of samples that it was measured on."""
        accuracy, samples = re.findall(r"accuracy ([\d.]+)% on (\d+) samples", self.log)[-1]
        return float(accuracy), int(samples)

    def with_equal_weights(self):
        """Who reported final weights. Each trained on other data, so they agree only if gradients were exchanged."""
        weights = dict(re.findall(r"(\w+ \d+(?: on \S+)?) ends with weights (of norm [\d.]+|\[.+\])", self.log))
        assert len(set(weights.values())) == 1, self.log
        return sorted(weights)


def run_to_success(platform, example, *overrides, path=None):
    """Each override is a file; PATH matters only to local jobs, as pods have their image's."""
    files = [word for file in (EXAMPLES / example, *overrides) for word in ("-f", str(file))]
    one_thread = ["--env", "OMP_NUM_THREADS=1"]  # there are more replicas than cores
    result = platform.cli("run", *files, *one_thread, "--wait", "--json", env={"PATH": path} if path else None)
    assert result.stdout, result.stderr
    experiment = json.loads(result.stdout)
    log = platform.logs(experiment["id"])
    assert experiment["status"] == "succeeded", f"{experiment['message']}\n{log}"
    assert result.returncode == 0, f"{experiment['message']}\n{log}"
    return Run({job["name"]: job for job in experiment["jobs"]}, log)


def run_with_code(platform, file, code, path):
    """Runs a manifest, which uploads nothing by itself, with an example's folder as its code."""
    options = ["--code", EXAMPLES / code, "--env", "OMP_NUM_THREADS=1", "--wait"]
    experiment = platform.json("run", "-f", file, *options, env={"PATH": path} if path else None)
    log = platform.logs(experiment["id"])
    assert experiment["status"] == "succeeded", f"{experiment['message']}\n{log}"
    return Run({job["name"]: job for job in experiment["jobs"]}, log)


def on(node, **settings):
    """A replica's settings for an override, which the local backend ignores."""
    return {"node_selector": {"kubernetes.io/hostname": node}, **settings}
