"""Takes an import through its stages: experiments, runs, logged models, and the registry."""

import re
import tempfile
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from json import dumps, loads

from polyaxon.client.importing import points
from polyaxon.client.importing.artifacts import Places
from polyaxon.client.importing.copying import Copier
from polyaxon.client.importing.report import Report
from polyaxon.client.importing.sending import MAX_RECORDS, Target, in_parts
from polyaxon.client.importing.source import PROMPT_TAG, BadSource, Item, Model, Source, Unreadable, without_credentials
from polyaxon.client.transport import Json
from polyaxon.spec.messages import nearest

LOGGED_MODEL = re.compile(r"(?:^models:/|/models/)(m-[0-9a-f]{32})(?:/artifacts)?/?$")
IN_A_RUN = re.compile(r"runs:/+([0-9a-f]{32})(/.*)?")
NOT_IN_NAMES = re.compile("[/:]")
"""Before MLflow 3, a registered model's name could have these."""
MODEL_POINTS_AT_ONCE = 5000
DEFAULT_ID, MAX_SHOWN_IDS = "0", 10


class Importer:
    def __init__(self, source: Source, places: Places | None, target: Target, report: Report) -> None:
        """Without `places`, no file is copied."""
        self._source, self._places, self._target, self._report = source, places, target, report
        self._copier = Copier(target, places, report) if places else None
        self._experiments = report.experiment_ids
        self._origins: dict[str, bool] = {}
        """For each run or logged model that a version comes from, whether this import has brought it whole."""
        self._elsewhere = self._expired = 0

    def run(self, names: Collection[str]) -> None:
        """Imports the experiments of these names, or all."""
        report, chosen = self._report, _chosen(self._source.experiments(), names)
        for experiment, answer in zip(chosen, self._target.records("experiments", chosen), strict=True):
            if report.accept("experiments", f"the experiment {experiment['name']}, with its runs", answer):
                self._experiments[experiment["id"]] = answer["id"]
                if rival := answer["hidden_by"]:
                    report.notes.append(
                        f"Outside a job, MLflow's client takes {experiment['name']!r} for the experiment of that name"
                        f" in the project {rival}. Rename one of them, or ask for this one by its id, {answer['id']}."
                    )
        models = self._models()
        if self._experiments:
            report.begin("runs", self._source.count_runs(self._experiments))
            self._import_runs()
            report.begin("logged models")
            for logged in in_parts(self._source.logged_models(self._experiments), MAX_RECORDS):
                self._import_logged_models(logged)
        if names:
            models = [model for model in models if any(self._origins.get(v.record["run_id"]) for v in model.versions)]
        report.begin("registered models", len(models))
        for model in models:
            self._import_model(model)
            report.advance()
        for text in self._places.empty() if self._places else ():
            report.complain("", text)
        self._add_notes()

    def _models(self) -> list[Model]:
        """Reads the registry first, so that all that its versions come from is among what is read next."""
        try:
            found = sorted(self._source.models(), key=lambda model: (model.record["created_at"], model.record["name"]))
        except Unreadable as error:
            self._report.complain("the registered models", error)
            return []
        models = [model for model in found if model.record["tags"].get(PROMPT_TAG) != "true"]
        if len(models) < len(found):
            self._report.notes.append("Prompts are not imported.")
        born = Counter[int]()
        for model in models:
            born[created_at := model.record["created_at"]] += 1
            model.record["key"] = f"{created_at}.{born[created_at]}"
            if (name := NOT_IN_NAMES.sub("-", former := model.record["name"])) != former:
                model.record["name"] = name
                self._report.notes.append(f"The model {former!r} is {name!r} here, since a name has no '/' or ':'.")
            for version in model.versions:
                named = LOGGED_MODEL.search(version.artifacts) or LOGGED_MODEL.search(version.record["source"])
                version.record["logged_model_id"] = named and named[1]
                self._origins |= {key: False for key in (version.record["run_id"], named and named[1]) if key}
        return models

    def _import_runs(self) -> None:
        """Reads one batch's points in a thread while it sends those of the batch before."""
        reader, spools, waiting = ThreadPoolExecutor(1), list[points.Spool](), list[tuple[Item, Json]]()
        try:
            for runs in in_parts(self._source.runs(self._experiments), MAX_RECORDS):
                stored = self._store("runs", "run", runs)
                self._report.advance(len(runs) - len(stored))
                spools.append(points.Spool(self._report.complain))
                filled = reader.submit(spools[-1].fill, self._source.histories([run for run, _ in stored]))
                if spools[1:]:
                    self._finish_runs(waiting, spools[0])
                    spools.pop(0).close()
                filled.result()
                waiting = stored
            if spools:
                self._finish_runs(waiting, spools[0])
        finally:
            for spool in spools:
                spool.close()
            reader.shutdown()

    def _finish_runs(self, stored: list[tuple[Item, Json]], spool: points.Spool) -> None:
        known = {run.record["id"]: answer["points"] for run, answer in stored}
        for count in points.send(self._target, spool.stretches(known), self._report.complain):
            self._report.points += count
            self._report.advance(0)
        for run, answer in stored:
            self._elsewhere += bool(answer.get("elsewhere"))
            self._expired += bool(answer.get("expired"))
            self._reached(run)
            if self._copier and not answer.get("expired"):
                self._copier.of_run(run, answer, spool.latest.get(run.record["id"], 0))
            self._report.advance()

    def _import_logged_models(self, models: list[Item]) -> None:
        for model, answer in self._store("logged-models", "logged model", models):
            self._import_model_points(model, answer["points"])
            if self._copier and answer["takes_files"] and self._copier.of_logged_model(model, answer["files"]):
                self._reached(model)
            self._report.advance()

    def _import_model_points(self, model: Item, stored: int) -> None:
        with tempfile.SpooledTemporaryFile(1 << 20, "w+") as spool:
            count = 0
            for part in in_parts(self._source.model_points(model), MODEL_POINTS_AT_ONCE):
                count += len(part)
                spool.write(f"{dumps(part)}\n")
            spool.seek(0)
            for line in spool if count != stored else ():
                (answer,) = self._target.records("model-points", [{"id": model.record["id"], "points": loads(line)}])
                if "error" in answer:
                    self._report.complain(f"the metrics of logged model {model.record['id']}", answer["error"])

    def _import_model(self, model: Model) -> None:
        name = model.record["name"]
        (answer,) = self._target.records("models", [model.record])
        if not self._report.accept("models", f"the model {name}, with its versions", answer):
            return
        records = [
            version.record
            | {
                "model": answer["id"],
                "location": without_credentials(version.artifacts),
                "shares_files": self._origins.get(version.record["logged_model_id"], False),
            }
            for version in model.versions
        ]
        for version, stored in zip(model.versions, self._target.records("versions", records), strict=True):
            what = f"version {version.record['number']} of the model {name}"
            if self._report.accept("versions", what, stored) and self._copier and stored["takes_files"]:
                self._copier.of_version(what, stored["id"], partial(self._files_of, version))
        if model.record["aliases"] and "error" in (again := self._target.records("models", [model.record])[0]):
            self._report.complain(f"the aliases of the model {name}", again["error"])

    def _files_of(self, version: Item) -> str:
        inside = IN_A_RUN.fullmatch(version.artifacts)
        return self._source.artifacts_of(inside[1]).rstrip("/") + (inside[2] or "") if inside else version.artifacts

    def _store(self, route: str, noun: str, items: list[Item]) -> list[tuple[Item, Json]]:
        """Returns those that are there now, each with the server's answer."""
        records = [item.record | {"experiment": self._experiments[item.experiment]} for item in items]
        answers = zip(items, self._target.records(route, records), strict=True)
        accept = partial(self._report.accept, route.replace("-", "_"))
        return [(item, answer) for item, answer in answers if accept(f"{noun} {item.record['id']}", answer)]

    def _reached(self, item: Item) -> None:
        if item.record["id"] in self._origins:
            self._origins[item.record["id"]] = True

    def _add_notes(self) -> None:
        report = self._report
        changed = [f"{old} is {new}" for old, new in self._experiments.items() if old not in (new, DEFAULT_ID)]
        if changed and report.outcomes["experiments"]["new"]:
            more = ", and --json gives the rest" * (len(changed) > MAX_SHOWN_IDS)
            report.notes.append(
                f"Experiments have new ids here: {', '.join(changed[:MAX_SHOWN_IDS])}{more}."
                " In a script, an old id would mean another project; use the new one, or the name."
            )
        if any(counts["gone"] for counts in report.outcomes.values()):
            report.notes.append(
                "What was imported before and has been deleted here stays away; --bring-back imports it."
            )
        if self._elsewhere:
            report.notes.append(f"{self._elsewhere:,} of the runs are in other projects already, and stay there.")
        if self._expired:
            report.notes.append(
                f"The artifacts of {self._expired:,} of the runs have expired here; --bring-back imports them."
            )
        if (seconds := self._target.outputs_retention) and report.files:
            report.notes.append(
                f"This server's retention removes the artifacts of imported runs {seconds / 86400:g} days from now."
                " Bookmarked runs and registered models keep theirs."
            )


def _chosen(experiments: list[Json], names: Collection[str]) -> list[Json]:
    known = [experiment["name"] for experiment in experiments]
    if missing := [name for name in names if name not in known]:
        hint = f"; did you mean {meant!r}?" if (meant := nearest(missing[0], known)) else "."
        raise BadSource(f"The source has no experiment named {missing[0]!r}{hint}")
    return [experiment for experiment in experiments if not names or experiment["name"] in names]
