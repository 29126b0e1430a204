"""One NNI config in each of its three spellings, as data for a test to change."""

import json

from polyaxon.formats.reader import read
from polyaxon.spec.problems import Source

SPELLINGS = ("v1", "v2.3", "v2.5")
SPACE = {"x": {"_type": "uniform", "_value": [0, 1]}}
STORAGE = {
    "v1": {
        "nfs": {"storage": "nfs", "nfs": {"server": "nfs.invalid", "path": "/export"}},
        "azure": {
            "storage": "azureStorage",
            "azureStorage": {"accountName": "acme", "azureShare": "runs"},
            "keyVault": {"vaultName": "vault", "name": "AcmeKey"},
        },
        "pvc": {"storage": "pvc", "pvc": {"path": "/mnt/nni"}},
    },
    **{
        spelling: {
            "nfs": {kind: "nfs", "server": "nfs.invalid", "path": "/export"},
            "azure": {
                kind: "azureStorage",
                "azureAccount": "acme",
                "azureShare": "runs",
                vault: "vault",
                key: "AcmeKey",
            },
            "pvc": {kind: "pvc", "path": "/mnt/nni"},
        }
        for spelling, kind, vault, key in [
            ("v2.3", "storage", "keyVault", "keyVaultSecret"),
            ("v2.5", "storageType", "keyVaultName", "keyVaultKey"),
        ]
    },
}


def task_role(spelling="v2.5", name="worker", command="train", count=2, failed=1, succeeded=-1, size=(1, 2, 4096)):
    gpu, cpu, memory = size
    if spelling == "v1":
        sizes = {"taskNum": count, "gpuNum": gpu, "cpuNum": cpu, "memoryMB": memory}
    else:
        sizes = {"taskNumber": count, "gpuNumber": gpu, "cpuNumber": cpu, "memorySize": f"{memory}MB"}
    if spelling == "v2.3":
        policy = {"attemptCompletionMinFailedTasks": failed, "attemptCompletionMinSucceededTasks": succeeded}
    else:
        key = "minSucceededTaskCount" if spelling == "v1" else "minSucceedTaskCount"
        policy = {"frameworkAttemptCompletionPolicy": {"minFailedTaskCount": failed, key: succeeded}}
    return {"name": name, "command": command, **sizes, **policy}


def config(spelling="v2.5", storage="nfs", roles=None, account=None, **top):
    """Only what is required."""
    roles, storage = roles or [task_role(spelling)], STORAGE[spelling][storage]
    account = account or ("nni" if spelling == "v2.3" else None)
    service = {"serviceAccountName": account} if account else {}
    if spelling == "v1":
        own = {
            "trainingServicePlatform": "frameworkcontroller",
            "tuner": {"builtinTunerName": "Random"},
            "trial": {"taskRoles": roles},
            "frameworkcontrollerConfig": storage | service,
        }
    else:
        service |= {"platform": "frameworkcontroller", "taskRoles": roles, "storage": storage}
        own = {"tuner": {"name": "Random"}, "trainingService": service}
    return json.loads(json.dumps({"trialConcurrency": 1, "searchSpace": SPACE, **own, **top}))


def local_config(command="train", **top):
    return config(trainingService={"platform": "local"}, trialCommand=command, **top)


def reading(document, params=None, files=None):
    return read([Source("c.yml", json.dumps(document, indent=1))], params, files=files)
