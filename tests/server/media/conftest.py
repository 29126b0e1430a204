import io

import pytest
from asgiref.sync import async_to_sync

from polyaxon.agent.files.folder import Entry
from polyaxon.server.artifacts.outputs import store_of


class Run:
    def __init__(self, experiment, user):
        self.experiment, self.user = experiment, user

    def save(self, files):
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            store_of(self.experiment.outputs).put(Entry(path, len(data)), io.BytesIO(data))

    def get(self, route, headers=None, **query):
        return self.user.get(f"/api/v1/experiments/{self.experiment.pk}/{route}/", query, headers=headers)

    def bytes_of(self, response):
        async def read():
            return b"".join([block async for block in response.streaming_content])

        return async_to_sync(read)()


@pytest.fixture
def run(database, submit, ada):
    return Run(submit(), ada)
