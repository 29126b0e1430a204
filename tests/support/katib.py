"""Builds Katib Experiments."""


def job(command, image="busybox:latest", *, pod=None, spec=None, **container):
    main = {"name": "main", "image": image, **({"command": command} if command else {}), **container}
    main.setdefault("imagePullPolicy", "IfNotPresent")
    template = {"spec": {"restartPolicy": "Never", "containers": [main], **(pod or {})}}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": template, **(spec or {})}}


def experiment(trial=None, *, space=None, algorithm="random", settings=None, template=None, **spec):
    """`space` gives each parameter's type and feasibleSpace. The job must use each, under the same name."""
    space = space or {"x": ("double", {"min": "0", "max": "1"})}
    listed = [{"name": name, "value": value} for name, value in (settings or {}).items()]
    defaults = {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "algorithm": {"algorithmName": algorithm, "algorithmSettings": listed},
        "maxTrialCount": 1,
        "parameters": [
            {"name": name, "parameterType": kind, "feasibleSpace": values} for name, (kind, values) in space.items()
        ],
        "trialTemplate": {
            "trialParameters": [{"name": name, "reference": name} for name in space],
            "trialSpec": trial or job(["train", *(f"--{name}=${{trialParameters.{name}}}" for name in space)]),
            **(template or {}),
        },
    }
    head = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "tune"}}
    return head | {"spec": defaults | spec}


def collector(kind, /, path="", **keys):
    return {"collector": {"kind": kind}, "source": {"fileSystemPath": {"path": path, **keys}}}
