"""Every page, for what must hold on all of them. tests/server/web/test_query_counts.py fails if one is left out."""

ADMIN_LISTS = {
    "user": "accounts/user",
    "token": "accounts/token",
    "project": "projects/project",
    "entry": "catalogue/entry",
    "experiment": "experiments/experiment",
    "job": "experiments/job",
    "model": "registry/registeredmodel",
    "version": "registry/modelversion",
    "event": "audit/event",
}


def pages(*, project, run, group, compared, output, model=1):
    """The UI's paths, by name."""
    return {
        "projects": "/",
        "experiments": "/experiments/",
        "project": f"/projects/{project}/",
        "with-trials": f"/projects/{project}/?tab=all",
        "bookmarked": f"/projects/{project}/?tab=bookmarked",
        "trials": f"/projects/{project}/?group={group}",
        "settings": f"/projects/{project}/settings/",
        "overview": f"/experiments/{run}/",
        "logs": f"/experiments/{run}/logs/",
        "charts": f"/experiments/{run}/charts/",
        "outputs": f"/experiments/{run}/outputs/",
        "preview": f"/experiments/{run}/outputs/?path={output}",
        "media": f"/experiments/{run}/media/",
        "spec": f"/experiments/{run}/spec/",
        "resolved": f"/experiments/{run}/spec/?show=resolved",
        "manifests": f"/experiments/{run}/spec/?show=manifests",
        "group": f"/experiments/{group}/",
        "group-charts": f"/experiments/{group}/charts/",
        "group-media": f"/experiments/{group}/media/",
        "compare": f"/compare/?ids={','.join(map(str, compared))}",
        "models": "/models/",
        "project-models": f"/projects/{project}/models/",
        "model": f"/models/{model}/",
        "model-version": f"/models/{model}/versions/1/",
        "cluster": "/cluster/",
        "new": "/new/",
        "new-from-run": f"/new/?from={run}",
        "notebooks": "/notebooks/",
        "account": "/account/",
    }


def admin_pages(**ids):
    """The admin's paths, by name: each list, and the page of each row whose id is given."""
    lists = {f"admin-{name}-list": f"/admin/{path}/" for name, path in ADMIN_LISTS.items()}
    rows = {f"admin-{name}": f"/admin/{ADMIN_LISTS[name]}/{pk}/change/" for name, pk in ids.items()}
    return {"admin": "/admin/", **lists, **rows}
