import http.client
import select
from contextlib import closing
from urllib.parse import urlsplit

import pytest


@pytest.mark.slow
def test_the_embedded_server_keeps_an_idle_connection_beyond_uvicorns_five_seconds(local):
    """MLflow's client fails its script if a connection closes just as it sends `runs/create`."""
    with closing(http.client.HTTPConnection(urlsplit(local.client.url).netloc)) as connection:
        connection.request("GET", "/api/3.0/mlflow/server-info")
        connection.getresponse().read()

        closed, _, _ = select.select([connection.sock], [], [], 6)

    assert not closed
