"""Fills a server with real runs of a small model: `python -m tests.server.web.browser.showcase FOLDER [--live]`."""

import argparse
import tempfile
from pathlib import Path

import yaml

from polyaxon.client.packing import Packer
from tests.server.web.browser.sample_workflows import fill_workflows
from tests.server.web.browser.site import OWNER, PASSWORD, Site

SAMPLE = Path(__file__).parent / "sample"
PROJECTS = {
    "spirals": "Two interleaved spirals: the smallest network that tells them apart",
    "rings": "A ring within a ring, as a check on the optimiser",
    "ablations": "What each part is worth. Shares the machine, so it has a small quota",
    "scratch": "",
}
RESOURCES = {"cpu": {"requests": "250m", "limits": 1}, "memory": {"requests": "128Mi", "limits": "512Mi"}}
# The project, name, tags, lr, momentum, hidden units and batch size.
SINGLES = [
    ("spirals", "baseline", "baseline", 0.05, 0.9, 8, 16),
    ("spirals", "no-momentum", "optimiser", 0.05, 0, 8, 16),
    ("spirals", "low-lr", "optimiser", 0.01, 0.9, 8, 16),
    ("spirals", "high-lr", "optimiser unstable", 0.6, 0.9, 8, 16),
    ("spirals", "narrow", "width", 0.05, 0.9, 3, 16),
    ("spirals", "wide", "width", 0.05, 0.9, 16, 16),
    ("spirals", "wider", "width candidate", 0.1, 0.9, 24, 16),
    ("spirals", "small-batch", "batch", 0.05, 0.9, 12, 8),
    ("spirals", "large-batch", "batch", 0.1, 0.9, 12, 64),
    ("spirals", "heavy-momentum", "optimiser", 0.03, 0.97, 12, 16),
    ("spirals", "tuned", "candidate paper", 0.15, 0.85, 16, 16),
    ("rings", "baseline", "baseline", 0.05, 0.9, 8, 16),
    ("rings", "plain-sgd", "optimiser", 0.2, 0, 8, 16),
    ("rings", "narrow", "width", 0.05, 0.9, 2, 16),
    ("rings", "wide", "width candidate", 0.05, 0.9, 16, 32),
    ("ablations", "one-unit", "width", 0.05, 0.9, 1, 16),
    ("ablations", "full-batch", "batch", 0.5, 0.9, 8, 160),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the server's home is made in it")
    parser.add_argument("--live", action="store_true", help="also start a run that goes on slowly")
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    site = Site(args.folder.resolve())
    for name, pk in (fill(site) | fill_workflows(site) | ({"live": start_live(site)} if args.live else {})).items():
        print(f"{name:12} {site.url}/experiments/{pk}/")
    print(f"Sign in as {OWNER} with {PASSWORD}. To end it: POLYAXON_HOME={site.home.path} polyaxon server stop")


def fill(site):
    """Gives the ids of the runs that have something to show, by what that is."""
    client, ids = site.client, {}
    site.account()
    for name, description in PROJECTS.items():
        client.create_project(name, description)
    for project, name, tags, *values in SINGLES:
        params = dict(zip(("lr", "momentum", "hidden", "batch_size"), values, strict=True))
        pk = train(site, project, name, params, tags=tags.split())
        ids.setdefault(name, pk)
    ids["sweep"] = sweep(site, "spirals")
    ids["failed"] = train(site, "spirals", "sharded-data", {"fail_at": 12}, workers=2, tags=["distributed"])
    ids["retried"] = train(site, "spirals", "flaky-storage", {"fail_at": 18}, environment={"max_restarts": 1})
    ids["stopped"] = train(site, "spirals", "long-schedule", {"stop_at": 26, "epochs": 60}, tags=["candidate"])
    site.until_logged(ids["stopped"], "waiting for more data")
    client.stop(ids["stopped"])
    site.end_of(ids["stopped"])
    ids["resumed"] = client.resume(ids["stopped"])["id"]
    ids["distributed"] = train(
        site,
        "spirals",
        "data-parallel",
        {"hidden": 16, "lr": 0.1, "epochs": 60, "pause": 0.2},
        workers=2,
        tags=["distributed", "paper"],
        description="Three replicas that average their weights after each epoch.",
    )
    for experiment in client.experiments():
        site.end_of(experiment["id"], timeout=600)
    for name, aliases in (("baseline", []), ("tuned", ["champion"]), ("distributed", ["challenger"])):
        client.register_model("spirals-net", experiment=ids[name], aliases=aliases, tags={"dataset": "spirals"})
    client.update_model("spirals-net", description="Tells the two spirals apart.")
    return ids | {"queued": _wait_for_quota(site)}


def start_live(site):
    params = {"hidden": 16, "lr": 0.02, "epochs": 3000, "pause": 1}
    return train(site, "spirals", "overnight", params, workers=1, tags=["distributed"])


def train(site, project, name, params=None, *, workers=0, environment=None, **sections):
    """Submits the sample model, and gives the id."""
    dataset = "rings" if project == "rings" else "spirals"
    defaults = {"dataset": dataset, "lr": 0.05, "momentum": 0.9, "hidden": 8, "batch_size": 16, "epochs": 40}
    searched = sections.get("hptuning", {}).get("matrix", {})
    document = {
        "version": 1,
        "kind": "group" if searched else "experiment",
        "name": name,
        **sections,
        "params": {key: value for key, value in (defaults | (params or {})).items() if key not in searched},
        "environment": {"resources": RESOURCES, **(environment or {})},
        "run": {"cmd": "python3 train.py"},
    }
    if workers:
        document["framework"] = "pytorch"
        document["environment"]["replicas"] = {"n_workers": workers, "default_worker": {"resources": RESOURCES}}
    return site.client.submit(project, yaml.safe_dump(document, sort_keys=False), code=_upload(site.client))["id"]


def sweep(site, project):
    matrix = {"lr": {"loguniform": [-5, 0]}, "momentum": {"uniform": [0, 0.95]}, "hidden": {"values": [4, 8, 12, 16]}}
    search = {"n_experiments": 24, "n_initial_trials": 10, "metric": {"name": "val_loss", "optimization": "minimize"}}
    tuning = {"concurrency": 3, "seed": 1, "tpe": search, "matrix": matrix}
    return train(site, project, "optimiser-search", {"epochs": 25}, hptuning=tuning, tags=["optimiser"])


def _wait_for_quota(site):
    """The quota is lowered under a run that is in line, so it waits with nothing running."""
    client = site.client
    client.update_project("ablations", quota={"running": 1})
    holder = train(site, "ablations", "no-bias", {"stop_at": 11})
    site.until_logged(holder, "waiting for more data")
    waiting = train(site, "ablations", "ensemble", workers=3, tags=["distributed"])
    client.update_project("ablations", quota={"running": 2, "cpu": 0.5})
    client.stop(holder)
    site.end_of(holder)
    return waiting


def _upload(client):
    with tempfile.TemporaryFile() as archive:
        digest = Packer(SAMPLE, limit=2**20).pack(archive)
        if not client.has_code(digest):
            client.upload_code(digest, archive)
    return digest


if __name__ == "__main__":
    main()
