import pytest

from polyaxon.spec.scalars import rounded


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (100001.0, "100001"),
        (-1234567.4, "-1234567"),
        (999999.9, "1000000"),
        (0.123456789, "0.123457"),
        (1e-7, "1e-07"),
        (7e9, "7e+09"),
        (7000000001.0, "7000000001"),
        (1.23456789e22, "1.23457e+22"),
        (float("inf"), "inf"),
    ],
)
def test_a_rounded_number_keeps_its_whole_part(value, text):
    assert rounded(value) == text
