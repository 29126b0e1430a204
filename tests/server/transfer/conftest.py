import httpx
import pytest

from polyaxon.client import Client
from tests.server.transfer.sources import Mlruns


@pytest.fixture
def client_of(database):
    """Makes a real client whose requests go to a test client. `requests` has their paths; `before` may disturb them."""

    def make(api):
        client = Client("http://testserver", "unused")
        client.requests, client.before = [], lambda request: None

        def send(request):
            client.requests.append(request.url.path)
            client.before(request)
            kind = request.headers.get("Content-Type", "")
            answer = api.generic(request.method, request.url.raw_path.decode(), request.content, kind)
            return httpx.Response(answer.status_code, content=b"".join(answer))

        client._http.close()
        client._http = httpx.Client(transport=httpx.MockTransport(send))
        return client

    return make


@pytest.fixture
def client(client_of, ada):
    return client_of(ada)


@pytest.fixture
def mlruns(tmp_path):
    return Mlruns(tmp_path / "mlruns")
