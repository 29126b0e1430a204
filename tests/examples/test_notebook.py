import pytest

from tests.examples.running import EXAMPLES
from tests.support.apps import Browser

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]


def test_its_link_opens_jupyterlab(local, framework_path):
    file = EXAMPLES / "notebook/polyaxonfile.yaml"
    notebook = local.json("notebook", "-f", file, env={"PATH": framework_path("jupyter")})
    try:
        assert "JupyterLab" in Browser(notebook["link"]).sign_in().http.get("/lab").text
        assert local.client.app(notebook["id"])["idle_timeout"] == 4 * 3600
    finally:
        local.json("stop", notebook["id"])
