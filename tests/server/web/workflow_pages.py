"""The pages that show a pipeline or a schedule."""


def workflow_pages(*, project, pipeline, step, schedule):
    """Their paths, by name. `step` is the name of one of the pipeline's."""
    paths = {
        "pipeline-table": f"/experiments/{pipeline}/?show=table",
        "pipeline-step": f"/experiments/{pipeline}/?step={step}",
        "workflows": f"/projects/{project}/",
        "workflows-with-steps": f"/projects/{project}/?tab=all",
        "workflows-compared": f"/compare/?ids={pipeline},{schedule}",
    }
    for name, pk in {"pipeline": pipeline, "schedule": schedule}.items():
        paths |= {
            name: f"/experiments/{pk}/",
            f"{name}-runs": f"/projects/{project}/?group={pk}",
            f"{name}-spec": f"/experiments/{pk}/spec/",
            f"{name}-resolved": f"/experiments/{pk}/spec/?show=resolved",
            f"{name}-editor": f"/new/?from={pk}",
            f"{name}-admin": f"/admin/experiments/experiment/{pk}/change/",
        }
    return paths
