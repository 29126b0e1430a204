"""The objects that come with a job."""

import json

import pytest

from polyaxon.formats.reader import instantiate, read
from polyaxon.spec.objects import ConfigMap, Objects, Service
from polyaxon.spec.problems import InvalidSpec, Source
from tests.backends.kubernetes.render.test_templates import role, tf_job
from tests.support.katib import experiment
from tests.support.manifests import config_map, indexed_job, kubernetes_object, manifest, service

JOB = indexed_job()
USES_SETTINGS = {"command": ["true"], "envFrom": [{"configMapRef": {"name": "settings"}}]}


def reading(*documents):
    return read([Source("job.yaml", manifest(*documents))])


def words(problems):
    return "\n".join(map(str, problems))


def test_a_headless_service_that_selects_the_pods_is_the_runs_own():
    found = reading(service(), JOB)

    assert found.spec.objects == Objects(
        services=[Service(name="peers", selector={"job-name": "demo"}, spec={"clusterIP": "None"})]
    )
    assert (found.warnings, found.blockers) == ([], [])


def test_a_kubeflow_job_has_its_objects_too():
    job = json.loads(tf_job(Worker=role("true", envFrom=USES_SETTINGS["envFrom"])))
    chosen = service(selector={"training.kubeflow.org/replica-index": "0"})

    spec = reading(job, chosen, config_map("settings", {"A": "1"})).spec

    assert spec.dns_names == ["peers"]
    assert spec.objects.config_maps == [ConfigMap(name="settings", data={"A": "1"})]


def test_each_trial_has_the_objects_and_a_secret_blocks_the_sweep():
    sweep = experiment()
    pod = {"labels": {"app": "tuned"}}
    job = indexed_job(command=["train", "${trialParameters.x}"], envFrom=USES_SETTINGS["envFrom"])
    job["spec"]["template"]["metadata"] = pod
    sweep["spec"]["trialTemplate"] |= {"trialSpec": job, "primaryContainerName": "main"}
    secret = kubernetes_object("Secret", "hub", stringData={"token": "hunter2"})

    found = reading(service(selector=pod["labels"]), config_map("settings", {"A": "1"}), sweep, secret)

    objects = instantiate(found.operation.trial, {"x": 0.5}, {}).objects
    assert [one.name for one in (*objects.services, *objects.config_maps)] == ["peers", "settings"]
    assert "take the Secret hub out of the file" in words(found.blockers)


@pytest.mark.parametrize(
    ("pod", "container"),
    [
        ({"volumes": [{"name": "v", "configMap": {"name": "settings"}}]}, {}),
        ({"volumes": [{"name": "v", "projected": {"sources": [{"configMap": {"name": "settings"}}]}}]}, {}),
        ({"initContainers": [{"name": "first", "image": "busybox", **USES_SETTINGS}]}, {}),
        ({}, {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "A"}}}]}),
    ],
)
def test_a_config_map_is_the_runs_own_however_a_pod_uses_it(pod, container):
    written = config_map("settings", {"A": 1.5, "B": None}, binaryData={"c": "AA\nEC"})

    found = reading(written, indexed_job(pod=pod, **container))

    assert found.spec.objects.config_maps == [
        ConfigMap(name="settings", data={"A": "1.5", "B": ""}, binary_data={"c": "AAEC"})
    ]
    assert found.warnings == []


def test_what_kubectl_get_prints_reads_like_a_clean_file():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    added = {"uid": "1", "resourceVersion": "2", "creationTimestamp": "2025-01-01T00:00:00Z", "annotations": applied}
    defaults = {"clusterIP": "10.96.0.7", "clusterIPs": ["10.96.0.7"], "ipFamilies": ["IPv4"], "type": "ClusterIP"}
    defaults |= {"ipFamilyPolicy": "SingleStack", "internalTrafficPolicy": "Cluster", "sessionAffinity": "None"}
    ports, job = [{"port": 80, "protocol": "TCP", "targetPort": "http"}], indexed_job(**USES_SETTINGS)
    items = [
        service(metadata=added, ports=ports, **defaults) | {"status": {"loadBalancer": {}}},
        config_map("settings", {"A": "1"}, metadata=added),
        job,
    ]

    found = reading({"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}})

    assert found.spec == reading(service(ports=ports), config_map("settings", {"A": "1"}), job).spec
    assert found.spec.objects.services[0].spec == {"ports": ports}
    assert found.warnings == []


def test_a_service_for_the_outside_is_made_for_the_run_alone():
    found = reading(JOB, service(type="NodePort", ports=[{"port": 80, "nodePort": 30080}], externalIPs=["192.0.2.1"]))

    assert found.spec.objects.services[0].spec == {"ports": [{"port": 80, "protocol": "TCP"}]}
    assert [problem.path for problem in found.warnings] == ["Service.spec.type", "Service.spec.externalIPs"]


@pytest.mark.parametrize(
    ("other", "advice"),
    [
        (service(selector={"app": "redis"}), "no pod of this job has these labels"),
        (
            kubernetes_object("Service", "db", spec={"type": "ExternalName", "externalName": "db.test"}),
            "selects no pods",
        ),
        (service(metadata={"namespace": "elsewhere"}), "the job is in research"),
        (config_map("spare", {"A": "1"}), "no pod of this job uses the ConfigMap spare"),
        (kubernetes_object("PersistentVolumeClaim", "data"), "polyaxon catalogue add volume data --pvc data"),
        (kubernetes_object("ServiceAccount", "a b"), "--allow service-account='a b'`"),
        (kubernetes_object("Secret", "empty", data={}), "polyaxon catalogue add secret empty --object empty"),
        (kubernetes_object("Deployment", "redis"), "the Deployment redis is not created; if the job needs it running"),
        (kubernetes_object("Service", "web") | {"apiVersion": "serving.knative.dev/v1"}, "the Service web is not"),
        (kubernetes_object("Widget", "{x}"), "the Widget {x} is not created"),
    ],
)
def test_an_object_that_is_not_the_jobs_own_is_named_at_its_line(other, advice):
    found = reading(indexed_job(metadata={"namespace": "research"}), other)

    [warning] = [problem for problem in found.warnings if problem.line == 3]
    assert advice in warning.message
    assert (found.spec.objects.services, found.spec.objects.config_maps, found.blockers) == ([], [], [])


@pytest.mark.parametrize(
    "content",
    [
        {"stringData": {"token": "hunter2"}},
        {"data": {"token": "hunter2"}},
        {"stringdata": {"token": "hunter2"}},
        {"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}}},
    ],
)
def test_a_secret_with_values_keeps_the_file_from_being_submitted(content):
    found = reading(JOB, kubernetes_object("Secret", "hub", **content))

    assert "take the Secret hub out of the file" in words(found.blockers)
    assert "hunter2" not in words(found.blockers + found.warnings) + found.spec.model_dump_json()


@pytest.mark.parametrize(
    "other",
    [
        kubernetes_object("secret", "hub", stringData={"token": "hunter2"}),
        kubernetes_object("Template", "hub", objects=[kubernetes_object("Secret", "hub", data={"token": "aGk="})]),
    ],
)
def test_so_does_a_secret_that_is_misspelled_or_wrapped(other):
    assert "hub out of the file" in words(reading(JOB, other).blockers)


@pytest.mark.parametrize(
    ("items", "why"),
    [
        ([{"key": "trian.py", "path": "a"}], "did you mean train.py?"),
        ([{"key": "train.py", "path": "../a"}], "write a path within the volume"),
    ],
)
def test_a_mount_that_could_never_start_is_a_blocker(items, why):
    job = indexed_job(pod={"volumes": [{"name": "v", "configMap": {"name": "scripts", "items": items}}]})

    assert why in words(reading(job, config_map("scripts", {"train.py": ""})).blockers)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (config_map("settings", {"../up": "1"}), "is not a key of a ConfigMap"),
        (config_map("settings", {"A": {"nested": "1"}}), "ConfigMap.data.A"),
        (config_map("settings", {}, binaryData={"A": "é!"}), "this is not base64"),
        (config_map("settings", {"A": "1"}, binaryData={"A": "AA=="}), "data has this key too"),
        (service(clusterIp="None"), "did you mean clusterIP?"),
        (service(ports=[{"port": 80, "targetPort": 70000}]), "70000 is no port"),
        (service("a.b"), "one DNS label"),
        (service() | {"metadata": "peers"}, "give the Service the name"),
        (service() | {"spec": []}, "Service.spec"),
    ],
)
def test_a_faulty_object_is_refused_at_its_line(other, why):
    with pytest.raises(InvalidSpec) as refusal:
        reading(indexed_job(**USES_SETTINGS), other)

    assert why in words(problem for problem in refusal.value.problems if problem.line == 3)


def test_names_may_spell_the_files_namespace_or_any_if_it_names_none():
    spelling = {"command": ["ping", "demo-0.peers.lab.svc.cluster.local"]}

    assert reading(indexed_job(**spelling)).spec.objects.namespaces == ["default", "lab"]
    assert reading(indexed_job(metadata={"namespace": "ours"}, **spelling)).spec.objects.namespaces == ["ours"]
