"""Small archives that would cost a careless reader gigabytes, each with the words of its refusal."""

import gzip
import tarfile

HUGE = 100 * 2**20
END = bytes(2 * tarfile.BLOCKSIZE)


def header(name, kind=tarfile.REGTYPE, size=0, form=tarfile.GNU_FORMAT, **pax):
    member = tarfile.TarInfo(name)
    member.type, member.size, member.pax_headers = kind, size, pax
    return member.tobuf(tarfile.PAX_FORMAT if pax else form)


def huge_header(kind):
    return [header("long", kind, HUGE), *[b"a" * 2**20] * (HUGE // 2**20), header("file"), END]


def global_header(number):
    return tarfile.TarInfo.create_pax_global_header({f"key{number}": "x" * 5000})


OVERSIZED = "a member's headers are over the limit of 16 KiB"
COSTLY = {
    "20,000 deep": ([header("a/" * 20_000 + "f", form=tarfile.PAX_FORMAT), END], OVERSIZED),
    "3,000 deep": ([header("a/" * 3000 + "f"), END], "is over the limit of 4,096 bytes"),
    "long name": (huge_header(tarfile.GNUTYPE_LONGNAME), OVERSIZED),
    "long link": (huge_header(tarfile.GNUTYPE_LONGLINK), OVERSIZED),
    "PAX header": (huge_header(tarfile.XHDTYPE), OVERSIZED),
    "chain of headers": ([header("long", tarfile.GNUTYPE_LONGNAME)] * 5000 + [header("file"), END], OVERSIZED),
    "global headers": ([global_header(n) + header(f"storage/outputs/k/{n}") for n in range(9)] + [END], OVERSIZED),
    "sparse map": (
        [header("f", **{"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}), b"999999999\n" + b"1\n" * 2**20],
        "a member is a sparse file",
    ),
}


def compressed(pieces):
    """Each piece is a gzip member of its own, so that equal ones are compressed once."""
    packed = {piece: gzip.compress(piece) for piece in set(pieces)}
    return b"".join(map(packed.get, pieces))
