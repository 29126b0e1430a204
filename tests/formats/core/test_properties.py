import json
from contextlib import suppress
from fractions import Fraction

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from polyaxon.formats.core.reading import CommandLineText
from polyaxon.formats.core.templates import is_template
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.formats.reader import merged_text, read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.workload import Workload

quickly = settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.too_slow])


def optional(**keys):
    return st.fixed_dictionaries({}, optional=keys)


def bounds(amounts):
    return optional(requests=amounts, limits=amounts)


text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8).filter(
    lambda text: not is_template(text)
)
scalars = st.one_of(st.booleans(), st.integers(), st.floats(allow_nan=False, allow_infinity=False), text)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2))
shared_keys = st.sampled_from("abc")
params = st.dictionaries(shared_keys, scalars | st.dictionaries(shared_keys, values, max_size=2))
thousandths = st.integers(0, 64_000).map(lambda count: count / 1000)
resources = optional(cpu=bounds(thousandths), memory=bounds(st.integers(0, 10**6)), gpu=bounds(st.integers(0, 8)))
replica = optional(resources=resources, annotations=st.dictionaries(shared_keys, text, max_size=1))


@st.composite
def files(draw):
    replicas = {}
    for role, count_key in (("worker", "n_workers"), ("ps", "n_ps")):
        count = draw(st.integers(0, 12))
        entries = draw(st.dictionaries(st.integers(0, count - 1), replica, max_size=2)) if count else {}
        listed = [{"index": index} | entry for index, entry in entries.items()]
        replicas |= {count_key: count, f"default_{role}": draw(replica), role: listed}
    return {
        "version": 1,
        "kind": "experiment",
        "framework": draw(st.sampled_from(["tensorflow", "mxnet"])),
        "description": draw(text),
        "params": draw(params),
        "environment": draw(replica) | {"replicas": replicas},
    }


def as_source(data):
    return Source("f.json", json.dumps(data))


def amounts_of(block):
    written = block.get("resources", {})
    return {(name, bound): amount for name in written for bound, amount in written[name].items() if amount}


def deep_merge(base, override):
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: deep_merge(base.get(key), value) for key, value in override.items()}


@quickly
@given(files())
def test_totals_are_the_exact_sum_over_the_replicas(file):
    replicas, each = file["environment"]["replicas"], [amounts_of(file["environment"])]
    for role, count_key in (("worker", "n_workers"), ("ps", "n_ps")):
        own = {entry["index"]: amounts_of(entry) for entry in replicas[role] if entry.get("resources")}
        each += [own.get(index, amounts_of(replicas[f"default_{role}"])) for index in range(replicas[count_key])]
    keys = {key for amounts in each for key in amounts}
    expected = {key: float(sum(Fraction(str(amounts.get(key, 0))) for amounts in each)) for key in keys}

    totals = make_plan(read([as_source(file)]).spec).total_resources.as_json()
    assert amounts_of({"resources": totals}) == expected


@quickly
@given(params, params, params)
def test_later_files_merge_into_earlier_ones_and_given_params_come_last(first, second, passed):
    sources = [as_source({"version": 1, "kind": "experiment", "params": first}), as_source({"params": second})]
    passed = dict(zip(first | second, passed.values(), strict=False))
    assert read(sources, passed).spec.params == deep_merge(first, second) | passed


@quickly
@given(files())
def test_a_file_and_its_spec_both_survive_a_round_trip(file):
    spec = read([as_source(file)]).spec
    dumped = Source("f.yaml", merged_text([as_source(file)]))
    assert (spec.params, spec.description) == (file["params"], file["description"])
    assert read([dumped]).spec == spec
    assert merged_text([dumped]) == dumped.text
    assert Workload.model_validate(json.loads(json.dumps(spec.model_dump(mode="json"), allow_nan=False))) == spec


SCHEMA = Polyaxonfile.model_json_schema()
KEYS = sorted({key for section in (SCHEMA, *SCHEMA["$defs"].values()) for key in section.get("properties", ())})
words = st.sampled_from([*KEYS, "for", "if", "do", "len", "cond", "a", "{{ a }}", "{{ a.b[0] }}", "1:2:3", "int"])
junk = st.recursive(
    st.none() | scalars | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@quickly
@given(st.sampled_from(["experiment", "group", "build"]), st.dictionaries(words, junk, max_size=3), st.text())
def test_nothing_but_invalid_spec_is_ever_raised(kind, keys, typed_in):
    with suppress(InvalidSpec):
        read([Source("f", yaml.safe_dump({"version": 1, "kind": kind} | keys))], {"a": CommandLineText(typed_in)})
