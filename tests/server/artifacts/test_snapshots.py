import hashlib
import io
import tarfile
from datetime import timedelta

import pytest
from django.utils import timezone

from polyaxon.server.artifacts import snapshots
from polyaxon.server.experiments.models import Snapshot, storage

pytestmark = pytest.mark.usefixtures("database")


def archive(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    return packed.getvalue()


def file(name):
    return name, tarfile.REGTYPE, ""


def upload(client, content, digest=None):
    route = f"/api/v1/code/{digest or hashlib.sha256(content).hexdigest()}/"
    return client.put(route, content, content_type="application/gzip")


def test_a_snapshot_is_known_to_its_uploader_alone(ada, outsider):
    route = f"/api/v1/code/{upload(ada, archive(file('train.py'))).json()['digest']}/"

    assert ada.get(route).status_code == 200
    assert outsider.get(route).status_code == 404


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a .tar.gz"),
        (b"plain text", "not a .tar.gz"),
        (archive(file("../up")), "leads out"),
        (archive(file("/etc/absolute")), "leads out"),
        (archive(("link", tarfile.SYMTYPE, "/etc")), "leads out"),
        (archive(("a/link", tarfile.SYMTYPE, "../..")), "leads out"),
        (archive(("link", tarfile.SYMTYPE, "."), file("link/through")), "leads out"),
        (archive(("here", tarfile.SYMTYPE, "."), ("link", tarfile.SYMTYPE, "here/..")), "leads out"),
        (archive(("a/b/up", tarfile.SYMTYPE, "../.."), ("a", tarfile.SYMTYPE, ".")), "leads out"),
        (archive(("pipe", tarfile.FIFOTYPE, "")), "no file, folder or symbolic link"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_and_leaves_nothing(ada, settings, content, words):
    response = upload(ada, content)

    assert response.status_code == 400
    assert words in response.json()["detail"]
    assert not [path for path in settings.STORAGE_ROOT.rglob("*") if path.is_file()]


def test_the_limit_counts_unpacked_bytes_and_the_refusal_names_the_largest_files(ada, settings):
    settings.MAX_CODE_BYTES, packed = 5 * 10**6, io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, size in {"small": 10**6, "zeros": 6 * 10**6}.items():
            member = tarfile.TarInfo(name)
            member.size = size
            tar.addfile(member, io.BytesIO(bytes(size)))

    assert len(packed.getvalue()) < 10**5
    detail = upload(ada, packed.getvalue()).json()["detail"]
    assert detail.endswith("holds 7 MB; the limit is 5 MB. The largest files are zeros (6 MB), small (1 MB).")


def test_a_snapshot_that_the_storage_has_lost_is_asked_for_again(ada):
    route = f"/api/v1/code/{upload(ada, archive(file('train.py'))).json()['digest']}/"

    storage().files.below("code").clear()

    assert ada.get(route).status_code == 404


def test_an_archive_must_match_its_digest(ada):
    assert "SHA-256" in upload(ada, archive(file("a")), digest="0" * 64).json()["detail"]


def test_only_old_unused_snapshots_are_forgotten(ada, submit):
    used, unused, fresh = (Snapshot.objects.get(digest=upload(ada, archive(file(n))).json()["digest"]) for n in "abc")
    used.experiments.add(submit())
    Snapshot.objects.exclude(pk=fresh.pk).update(offered_at=timezone.now() - timedelta(days=1))

    snapshots.forget_unused()

    assert set(Snapshot.objects.all()) == {used, fresh}
    kept = {entry.path for entry in storage().snapshots(used.user_id).entries()}
    assert [snapshot.file_name in kept for snapshot in (used, unused, fresh)] == [True, False, True]
