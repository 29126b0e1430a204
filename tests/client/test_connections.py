import gc
import warnings

from polyaxon.client import Client


def test_a_client_that_is_dropped_closes_its_connections(local):
    client = Client(local.client.url, local.home.token_file.read_text())
    client.me()
    gc.collect()  # what other tests left

    with warnings.catch_warnings(record=True, action="always", category=ResourceWarning) as caught:
        del client
        gc.collect()

    assert [str(warning.message) for warning in caught] == []
