import pytest

from polyaxon.spec.secret_variables import looks_secret


@pytest.mark.parametrize(
    ("variable", "is_secret"),
    [
        ("SORT_KEY=accuracy", False),
        ("MONITOR_KEYS=val/loss,acc", False),
        ("TOKEN_FILE=/run/token", False),
        ("SORT_KEY=a81c03f2", True),
        ("WANDB_API_KEY=plainword", True),
        ("SECRET_KEY=plainword", True),
        ("DB_PASSWORD=plainword", True),
    ],
)
def test_a_variable_looks_secret_by_its_name_unless_it_holds_a_path_or_the_key_of_a_map(variable, is_secret):
    assert looks_secret(*variable.split("=")) is is_secret
