import json

from polyaxon.spec.placeholders import Placeholder, fill, readable


def test_a_placeholder_is_filled_at_any_depth_and_others_stay():
    value = {"args": [f"--out=/{Placeholder.UUID}/{Placeholder.NAME}", 3]}
    assert fill(value, {Placeholder.UUID: "abc"}) == {"args": [f"--out=/abc/{Placeholder.NAME}", 3]}


def test_one_that_has_been_through_json_is_filled_as_json():
    assert json.loads(fill(json.dumps([Placeholder.NAME]), {Placeholder.NAME: 'a"b'})) == ['a"b']


def test_what_check_shows_is_no_placeholder_when_a_user_types_it():
    assert (shown := readable(f"echo {Placeholder.UUID}")) == "echo <run.uuid>"
    assert fill(shown, {Placeholder.UUID: "abc"}) == shown


def test_one_in_the_key_of_a_map_is_filled():
    assert fill({f"run-{Placeholder.UUID}": 1, 2: 3}, {Placeholder.UUID: "abc"}) == {"run-abc": 1, 2: 3}
