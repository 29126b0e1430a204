"""Calls to one S3 bucket. Each has a time limit, and fails with one of Python's own errors."""

import contextlib
import threading
from collections.abc import Iterator
from typing import IO, Any

import boto3
import urllib3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from polyaxon.agent.files.folder import BadPath
from polyaxon.storage.address import Address
from polyaxon.storage.streams import reading_from

Response = dict[str, Any]

CONFIG = Config(
    # Both tries end within a lease's term.
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=32,
    # Many servers other than Amazon's refuse the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class RangeNotSatisfiable(Exception):
    pass


class S3:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._client: Any = None

    def call(self, operation: str, **arguments: Any) -> Response:
        with self._translating(arguments.get("Key")):
            response: Response = getattr(self._connected(), operation)(Bucket=self._address.bucket, **arguments)
        for refused in response.get("Errors", []):  # a deletion of many reports them inside a 200
            raise self._error(f"refused to delete {refused.get('Key')}: {refused.get('Message')}")
        return response

    def content(self, response: Response) -> IO[bytes]:
        def read(size: int) -> bytes:
            with self._translating():
                block: bytes = response["Body"].read(size)
            return block

        return reading_from(read, response["Body"].close)

    def _connected(self) -> Any:
        with self._lock:
            if not self._client:
                session = boto3.Session(region_name=self._address.region)
                if not session.get_credentials():  # a client would never look for them again
                    raise NoCredentialsError
                self._client = session.client("s3", endpoint_url=self._address.endpoint_url, config=CONFIG)
        return self._client

    @contextlib.contextmanager
    def _translating(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            code, words = (error.response.get("Error", {}).get(field) for field in ("Code", "Message"))
            if key and code in ("NoSuchKey", "404"):
                raise FileNotFoundError(key) from None
            if code == "KeyTooLongError":
                raise BadPath("the name is too long for this S3 server") from None
            if code == "InvalidRange":
                raise RangeNotSatisfiable from None
            raise self._error(f"answered {code}: {words}") from error
        except NoCredentialsError as error:
            raise self._error("needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from error
        except (BotoCoreError, urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            # Without the object's URL, the sentence stays the same from one try to the next.
            cause = str(error).partition(' URL: "')[0]
            where = f" at {self._client.meta.endpoint_url}" if self._client else ""
            raise self._error(f"cannot be reached{where}: {cause}") from error

    def _error(self, what: str) -> ConnectionError:
        return ConnectionError(f"the storage bucket {self._address.bucket} {what.rstrip('.')}")
