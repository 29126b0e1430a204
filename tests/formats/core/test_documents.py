import textwrap

import pytest

from polyaxon.formats.core.tree import deserialize, serialize
from polyaxon.formats.polyaxon.v1.merging import merge_sources
from polyaxon.formats.reader import merged_text
from polyaxon.spec.problems import InvalidSpec, Source

JOB = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: train}\nspec: {parallelism: 2}\n"
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: peers}\nspec: {clusterIP: None}\n"
CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {lr: '0.1', epochs: '3'}\n"


def sources(*texts):
    return [Source(f"{number}.yaml", text) for number, text in enumerate(texts)]


def kinds(*texts):
    root = merge_sources(sources(*texts))
    return [(one / "kind").node.value for one in (root, *root.documents)]


def as_list(*texts):
    return "apiVersion: v1\nkind: List\nitems:\n" + "".join("-" + textwrap.indent(text, "  ")[1:] for text in texts)


@pytest.mark.parametrize(
    "texts",
    [
        [f"{SERVICE}---\n{JOB}---\n{CONFIG}"],
        [f"---\n# Source: chart/templates/empty.yaml\n---\n{JOB}---\n{SERVICE}...\n---\n{CONFIG}---\n"],
        [f"{SERVICE}---\n{CONFIG}---\n{JOB}".replace("\n", "\r\n")],
        [SERVICE, JOB, CONFIG],
        [as_list(SERVICE, CONFIG, JOB)],
        [as_list(as_list(SERVICE, CONFIG), JOB)],
        [f"{{}}\n---\n{JOB}---\n{SERVICE}---\n{CONFIG}---\napiVersion: v1\nkind: List\nitems: []\n"],
    ],
)
def test_the_job_is_found_wherever_it_stands(texts):
    assert kinds(*texts) == ["Job", "Service", "ConfigMap"]


def test_a_further_file_overrides_the_job_or_the_object_of_its_name():
    override = "spec: {parallelism: 4}\n---\n" + CONFIG.replace("lr: '0.1', epochs: '3'", "lr: '0.5'")
    root = merge_sources(sources(f"{CONFIG}---\n{JOB}", override))

    assert (root / "spec").node.plain() == {"parallelism": "4"}
    assert [(one / "data").node.plain() for one in root.documents] == [{"lr": "0.5", "epochs": "3"}]


def test_any_part_of_the_job_knows_the_objects_and_their_lines():
    root = merge_sources(sources(f"{JOB}---\n{SERVICE}"))
    ((root / "spec" / "parallelism").documents[0] / "spec").warning("seen")

    assert list(map(str, root.report.warnings)) == ["0.yaml:9: Service.spec: seen"]


def test_the_objects_survive_being_stored_or_merged_into_one_text():
    files = sources(SERVICE, f"{JOB}---\n{CONFIG}")
    root = merge_sources(files)

    assert deserialize(serialize(root.node)) == root.node
    assert root.with_keys(["spec"]).node.documents == root.node.documents
    assert kinds(merged_text(files)) == ["Job", "Service", "ConfigMap"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{JOB}---\n{JOB}", "0.yaml:6: this Job is a second job, and a run has one"),
        (f"{SERVICE}---\n{CONFIG}", "0.yaml:6: nothing in this file is a job"),
        (f"{JOB}---\n{CONFIG}---\n{CONFIG}", "0.yaml:11: this ConfigMap is already on line 6"),
        (f"{JOB}---\napiVersion: v1\n", "0.yaml:6: this object has no kind"),
        (f"{JOB}---\n- a\n", "0.yaml:6: this document holds a list, and no object"),
        (f"My job\n---\n{JOB}", "^0.yaml:1: this document holds 'My job', and no object[^\n]*$"),
        (f"kind: Service\n---\n{JOB}", "0.yaml:1: this Service has no apiVersion"),
        (f"version: 1\nkind: job\n---\n{SERVICE}", "0.yaml:4: a second document starts here"),
        (f"cat <<EOF | kubectl apply -f -\n{JOB}EOF\n", "0.yaml:2: .*remove the shell's lines around the manifest"),
        (JOB + "---\n" * 20_000, "there are over 10,000 keys and values"),
    ],
    ids=[
        "two jobs",
        "no job",
        "twice",
        "no kind",
        "no map",
        "title",
        "no version",
        "polyaxonfile",
        "pasted",
        "too many",
    ],
)
def test_a_document_that_has_no_place_is_refused_with_its_line(text, message):
    with pytest.raises(InvalidSpec, match=message):
        merge_sources(sources(text))


def test_a_further_file_cannot_hold_a_job_of_another_kind_or_an_object_twice():
    with pytest.raises(InvalidSpec, match=r"1.yaml:1: this JobSet is a second job"):
        kinds(JOB, JOB.replace("Job", "JobSet"))
    with pytest.raises(InvalidSpec, match=r"1.yaml:6: this ConfigMap is already on line 1"):
        kinds(f"{JOB}---\n{CONFIG}", f"{CONFIG}---\n{CONFIG}")


def test_a_job_whose_kind_has_the_wrong_case_is_still_the_job():
    assert kinds(f"{CONFIG}---\n{JOB.replace('Job', 'Trainjob')}") == ["Trainjob", "ConfigMap"]
