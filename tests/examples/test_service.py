import pytest

from tests.examples.running import EXAMPLES
from tests.support.apps import Browser


@pytest.mark.slow
@pytest.mark.extended
def test_labels_given_in_a_browser_are_kept(platform):
    service = platform.json("service", "-f", EXAMPLES / "service/polyaxonfile.yaml")
    try:
        browser = Browser(service["link"]).sign_in()
        assert "A delight" in browser.http.get("/").text
        assert browser.http.post("/positive").headers["location"] == "/"
        assert "I left" in browser.http.get("/").text
    finally:
        platform.json("stop", service["id"])

    assert platform.end_of(service["id"])["status"] == "stopped"
    with platform.client.open_output(service["id"], "labels.txt") as labels:
        assert labels.read() == b"positive\tA delight from start to end.\n"
