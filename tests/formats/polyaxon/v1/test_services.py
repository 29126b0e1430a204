import json

import pytest

from polyaxon.formats.reader import read
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.service import Service


def spec_of(**keys):
    return read([Source("file", json.dumps({"version": 1, "kind": "service", "run": {"cmd": "serve"}} | keys))]).spec


def test_its_section_gives_the_port_and_the_base_path():
    spec = spec_of(service={"port": 8501, "base_path": "/a/b/", "strip_base_path": True})

    assert spec.service == Service(ports=[8501], base_path="/a/b", strips_base_path=True)
    assert (spec_of().service, spec_of().command) == (Service(), "serve")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"service": {"port": 70000}}, "service.port"),
        ({"service": {"base_path": "//example.com"}}, "such as /app"),
        ({"service": {"base_path": "/a/../b"}}, "such as /app"),
        ({"service": {"strip_base_path": True}}, "no base_path to strip"),
        ({"kind": "job", "service": {"port": 80}}, "it is for kind service"),
        ({"environment": {"replicas": {"n_workers": 1}}}, "kind service has no replicas"),
        ({"run": None}, "kind service needs run"),
    ],
)
def test_mistakes_are_named(keys, words):
    with pytest.raises(InvalidSpec, match=words):
        spec_of(**keys)
