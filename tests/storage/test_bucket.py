"""What is true of S3 alone."""

import io

import pytest

from polyaxon.agent.files.folder import BadPath, Entry
from polyaxon.storage.address import Address
from polyaxon.storage.bucket import Bucket
from tests.rig.services import free_port


def test_a_url_gives_the_bucket_the_prefix_and_the_options():
    assert Address.parse("s3://runs") == Address("runs")
    assert Address.parse("s3://runs/a/b%20c/?endpoint_url=http://minio:9000&region=eu-west-1") == Address(
        "runs", "a/b c", "http://minio:9000", "eu-west-1"
    )


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("s3://key:hunter2@runs", "AWS_"),
        ("s3:///prefix", "s3://BUCKET"),
        ("s3://runs?password=hunter2", "only options"),
        ("s3://runs?endpoint_url=minio:9000", "http://HOST"),
        ("s3://runs?endpoint_url=http://key:hunter2@minio", "without credentials"),
        ("s3://runs/a/../b", "prefix"),
    ],
)
def test_a_bad_url_is_explained_and_not_quoted(url, words):
    with pytest.raises(ValueError, match=words) as refusal:
        Address.parse(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.services
def test_other_tools_and_we_read_each_others_objects(s3, bucket):
    bucket.put(Entry("ours/file"), io.BytesIO(b"ours"))
    s3.client.put_object(Bucket=s3.BUCKET, Key=f"{bucket.prefix}/theirs", Body=b"theirs", Metadata={"mtime": "noon"})

    assert s3.client.get_object(Bucket=s3.BUCKET, Key=f"{bucket.prefix}/ours/file")["Body"].read() == b"ours"
    assert bucket.entry("theirs")._replace(modified=0) == Entry("theirs", 6)


@pytest.mark.services
@pytest.mark.parametrize(
    "entry",
    [Entry("\udcff"), Entry("a\nb"), Entry("..\\b"), Entry("a/" * 512 + "b"), Entry("link", link="é" * 400)],
    ids=["not text", "newline", "backslash", "long path", "long link"],
)
def test_what_s3_cannot_hold_is_a_bad_path(bucket, entry):
    with pytest.raises(BadPath, match="S3"):
        bucket.put(entry, io.BytesIO())


@pytest.mark.services
def test_a_listing_goes_on_past_its_first_page(bucket, monkeypatch):
    monkeypatch.setattr("polyaxon.storage.bucket.PAGE", 2)
    names = ["a", "b/c", "b/d", "b/e", "f"]
    for name in names:
        bucket.put(Entry(name), io.BytesIO())

    assert [entry.path for entry in bucket.entries()] == names
    bucket.clear()
    assert list(bucket.entries()) == []


@pytest.mark.services
@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("absent", {}, "bucket absent answered NoSuchBucket"),
        ("tests", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "answered SignatureDoesNotMatch"),
        ("tests", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "set AWS_ACCESS_KEY_ID"),
        ("tests", {"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, "cannot be reached at http://127.0.0.1"),
    ],
)
def test_trouble_is_never_taken_for_absence_and_names_its_cause(s3, monkeypatch, name, changes, words):
    for variable, value in (s3.env | changes).items():
        monkeypatch.setenv(variable, value.format(closed=free_port()))

    with pytest.raises(ConnectionError, match=words):
        Bucket.at(Address(name)).entry("file")
