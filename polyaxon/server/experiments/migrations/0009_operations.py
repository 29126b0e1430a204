"""Turns each stored spec into an operation, and fills the tables that take over columns of the experiments."""

from typing import Any

from django.db import migrations

DUTIES = {"decides": "leader", "works": "worker", "serves": "service"}


def convert(apps: Any, schema_editor: Any) -> None:
    model, last = apps.get_app_config("experiments").get_model, 0
    for old, new in DUTIES.items():
        model("Job").objects.filter(duty=old).update(duty=new)
    experiments = model("Experiment").objects
    experiments.filter(outputs_seed="").update(outputs_seed=None)
    experiments.exclude(parent=None).update(relation="nested")
    experiments.filter(parent__kind="group").update(relation="trial")
    while batch := list(experiments.filter(pk__gt=last).order_by("pk")[:200]):
        for row in batch:
            move_out(row, model)
            experiments.filter(pk=row.pk).update(
                operation=as_operation(row),
                given=as_given(row),
                stop_reason={"status": "stopped", **row.stop_reason} if row.stop_reason else None,
            )
        last = batch[-1].pk


def move_out(row: Any, model: Any) -> None:
    keys = filter(None, [row.outputs_key, row.outputs_seed])
    folders = [model("OutputsFolder")(key=key, volume=row.attachments.get("outputs")) for key in keys]
    model("OutputsFolder").objects.bulk_create(folders, ignore_conflicts=True)
    if row.outputs_expired_at:
        model("OutputsFolder").objects.filter(key=row.outputs_key).update(expired_at=row.outputs_expired_at)
    if row.stage != "out":
        place = {"stage": row.stage, "admission": row.admission or None, "overtaken": row.overtaken}
        model("QueueEntry").objects.create(experiment=row, **place)
    if row.fingerprint:
        model("Build").objects.create(experiment=row, fingerprint=row.fingerprint, automatic=row.automatic)
    if row.steering:
        model("SweepOverrides").objects.create(experiment=row, **row.steering)
    if row.heard_at:
        model("Heartbeat").objects.create(experiment=row, heard_at=row.heard_at)


def as_given(row: Any) -> Any:
    moved = {"code_folder": row.code_folder, "submitter_env": row.submitter_env}
    is_own = not row.given.get("env") or owns_its_env(row)
    return (
        row.given | {name: value for name, value in moved.items() if value} | ({} if is_own else {"env_is_own": False})
    )


def owns_its_env(row: Any) -> Any:
    """Version 0.1.0 copied `--env` values into another user's restart, so its rows are traced back to a submission."""
    if row.env_is_own:
        return True
    if earlier := row.parent or row.origin:
        return earlier.user_id == row.user_id and owns_its_env(earlier)
    # Its origin may have been deleted, and an automatic build has none.
    submissions = row.project.events.filter(action="submitted")
    return submissions.filter(experiment_id=row.pk).exists() or not submissions.exclude(actor=row.user_id).exists()


def as_operation(row: Any) -> Any:
    spec = dict(row.operation)
    search, kubeflow, nni, caliban = (spec.pop(name, None) for name in ("sweep", "kubeflow", "nni", "caliban"))
    spec.pop("schema_version", None)
    spec |= {"type": "external" if row.backend == "external" else "workload", "runtime": spec.pop("wiring", "none")}
    if kubeflow:
        has_no_rank = not kubeflow.pop("launcher_is_worker", False) and spec["runtime"] == "mpijob"
        spec["runtime_options"] = kubeflow | {"launcher_has_no_rank": has_no_rank}
        for role in spec["roles"]:
            own = {
                "replica-type": role["name"],
                "replica-index": "{index}",
                "job-name": role["template"]["host_prefix"] or "",
            }
            role["template"]["labels"] = {f"training.kubeflow.org/{key}": value for key, value in own.items()}
    if nni:
        names = {
            "parameters": "ordered_params",
            "role_names": "role_names",
            "group": "sweep_id",
            "sequence": "trial_number",
        }
        spec |= {"dialect": "nni", "runtime": "nni", "runtime_options": {new: nni[old] for old, new in names.items()}}
        if storage := nni["storage"]:
            spec["environment"]["storage"] = {"mount_path": storage.pop("claim_path") or "/tmp/mount", **storage}
    if caliban:
        spot = {"spot_nodes": "allow" if caliban["spot_nodes"] else "avoid", "spot_tpu": caliban["spot_tpu"]}
        spec |= {"dialect": "caliban", "admission": {"has_default_requests": True, "force": caliban["forced"], **spot}}
    is_bound_late = bool(spec.get("environment", {}).get("output_params"))
    compiled = compiled_file(row) if search or is_bound_late else {}
    if is_bound_late:
        spec["template"] = compiled.get("workload", compiled).get("template")
    if not search:
        return spec
    search["needs_every_trial"] = bool(caliban)
    return {
        "type": "sweep",
        "search": search,
        "trial": compiled.get("trial"),
        "workload": spec | {"kind": "experiment"},
    }


def compiled_file(row: Any) -> Any:
    """Earlier versions read the file again for each trial, and so stored no template. This is its last reading."""
    from polyaxon.formats.core.reading import AcceptedParams
    from polyaxon.formats.reader import read
    from polyaxon.spec.problems import InvalidSpec, Source

    sources, given = [Source(**source) for source in row.sources], row.given
    try:
        reading = read(sources, AcceptedParams(given.get("params", {})), {}, given.get("files", {}))
    except InvalidSpec:  # its trials will fail, and say so
        return {}
    return reading.operation.model_dump(mode="json")


class Migration(migrations.Migration):
    dependencies = [("experiments", "0008_operation_tables"), ("audit", "0002_entry_actions")]

    operations = [migrations.RunPython(convert)]
