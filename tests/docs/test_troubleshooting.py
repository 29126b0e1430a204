import re

from polyaxon.lifecycle.statuses import Reason
from tests.support.paths import ROOT


def test_every_reason_has_one_row_with_its_meaning_and_what_to_do():
    page = (ROOT / "docs/reference/troubleshooting.md").read_text()

    assert sorted(re.findall(r"^\| `(\w+)` \| [^|]+ \| [^|]+ \|$", page, re.MULTILINE)) == sorted(Reason)
