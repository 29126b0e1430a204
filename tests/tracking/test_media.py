import array
import io
import json
import wave

import numpy as np
import pandas as pd
import pytest

from polyaxon import tracking
from polyaxon.agent.files.folder import Entry, Folder
from polyaxon.agent.outputs import saving
from polyaxon.backends import library
from polyaxon.tracking import media_files
from tests.support.media import pixels
from tests.tracking.scripts import run

NAN = float("nan")
RGB = np.arange(2 * 5 * 3, dtype="uint8").reshape(2, 5, 3)
RGB_ROWS = [[tuple(pixel) for pixel in row] for row in RGB.tolist()]


@pytest.fixture(autouse=True)
def outputs(tmp_path, monkeypatch):
    (folder := tmp_path / "outputs").mkdir()
    monkeypatch.setenv("POLYAXON_EXPERIMENT_INFO", "{}")
    monkeypatch.setenv("POLYAXON_RUN_OUTPUTS_PATH", str(folder))
    return folder


@pytest.fixture
def logged(outputs, capsys):
    """The content of each file in order, if nothing was warned of."""

    def read():
        assert capsys.readouterr().err == ""
        return [path.read_bytes() for path in sorted(outputs.glob("logged-media/*/*/*"))]

    return read


def steps(outputs):
    return sorted(int(path.name.partition("+")[0]) for path in outputs.glob("logged-media/*/*/*"))


@pytest.mark.parametrize("form", [np.array, list])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([0.0, 0.2, 1.0], [0, 51, 255]),
        ([0.2, 0.2, 0.4], [51, 51, 102]),
        ([-0.03, 0.2, 1.04], [0, 51, 255]),
        ([-1.0, 0.2, 1.0], [0, 153, 255]),
        ([0.0, 100.0, 200.4], [0, 100, 200]),
        ([0, 100, 200], [0, 100, 200]),
        ([0, 1, 1], [0, 255, 255]),
        ([False, True, False], [0, 255, 0]),
        ([0, 1, 5], [0, 51, 255]),
        ([-2.0, -1.0, 3.0], [0, 51, 255]),
        ([0, 13107, 65535], [0, 51, 255]),
        ([NAN, 0.2, float("inf")], [0, 51, 255]),
        ([0.0, 0.0, 0.0], [0, 0, 0]),
    ],
)
def test_an_images_range_is_told_from_its_values(logged, form, row, expected):
    tracking.log_image("a", form([row]))

    assert list(map(pixels, logged())) == [[expected]]


def test_bytes_are_taken_as_they_are_and_a_given_range_wins(logged):
    tracking.log_image("a", np.array([[0, 1]], "uint8"))
    tracking.log_image("b", np.array([[0, 1, 9]]), value_range=(0, 5))

    assert list(map(pixels, logged())) == [[[0, 1]], [[0, 51, 255]]]


@pytest.mark.parametrize(
    ("given", "count"),
    [
        (RGB, 1),
        (RGB.transpose(2, 0, 1), 1),
        (np.asfortranarray(RGB / 255).astype("float32"), 1),
        ((RGB / 255).tolist(), 1),
        (np.stack([RGB] * 2), 2),
        (np.stack([RGB.transpose(2, 0, 1)] * 3), 3),
        ([RGB, RGB.transpose(2, 0, 1)], 2),
    ],
)
def test_each_layout_gives_the_same_picture(logged, given, count):
    tracking.log_image("a", given)

    assert list(map(pixels, logged())) == [RGB_ROWS] * count


def test_a_batch_keeps_its_order_and_each_its_caption(logged):
    batch = np.arange(12, dtype="uint8").reshape(12, 1, 1).repeat(2, axis=2)
    tracking.log_image("a", batch, caption=np.arange(12) * 2)

    files = logged()
    assert list(map(pixels, files[::2])) == [[[index, index]] for index in range(12)]
    assert files[1::2] == [b"%d" % (index * 2) for index in range(12)]


def test_a_file_is_copied_as_it_is_and_the_name_may_come_second(logged, outputs, tmp_path):
    (tmp_path / "a.JPG").write_bytes(b"jpeg")
    tracking.log_image("a", str(tmp_path / "a.JPG"), 3)
    tracking.log_image(tmp_path / "a.JPG", "b", step=np.int64(4))

    assert logged() == [b"jpeg", b"jpeg"]
    assert [(path.parent.name, path.suffix) for path in sorted(outputs.glob("*/*/*/*"))] == [
        ("a", ".jpg"),
        ("b", ".jpg"),
    ]
    assert steps(outputs) == [3, 4]


STEREO = np.array([[0, 1], [-1, 0.5], [0, 0]])


@pytest.mark.parametrize(
    ("given", "channels", "clips"),
    [
        (np.array([0, 1, -1], "float32"), 1, [[0, 32767, -32768]]),
        ([0.0, 1.0, NAN], 1, [[0, 32767, 0]]),
        (np.array([0, 4, -2.0]), 1, [[0, 32767, -16384]]),
        (np.array([5, -300], "int16"), 1, [[5, -300]]),
        (np.array([0, -(2**31)], "int32"), 1, [[0, -32768]]),
        (STEREO, 2, [[0, 32767, -32768, 16383, 0, 0]]),
        (STEREO.T, 2, [[0, 32767, -32768, 16383, 0, 0]]),
        (np.ones((3, 1, 2)), 1, [[32767, 32767]] * 3),
        (np.ones((3, 10)), 1, [[32767] * 10] * 3),
        ([np.ones(1), np.ones(2)], 1, [[32767], [32767, 32767]]),
    ],
)
def test_samples_become_a_wav_file(logged, given, channels, clips):
    tracking.log_audio("a", given, sample_rate=8000)

    files = [wave.Wave_read(io.BytesIO(content)) for content in logged()]
    assert {(file.getnchannels(), file.getframerate()) for file in files} == {(channels, 8000)}
    assert [list(array.array("h", file.readframes(100))) for file in files] == clips


@pytest.mark.parametrize(
    "given", [(np.ones(4), 16000), (16000, np.ones(4)), {"array": [1.0] * 4, "sampling_rate": 16000}]
)
def test_a_loaded_clip_brings_its_rate(logged, given):
    tracking.log_audio("a", given)

    file = wave.Wave_read(io.BytesIO(*logged()))
    assert (file.getframerate(), file.getnframes()) == (16000, 4)


@pytest.mark.parametrize(
    ("given", "columns"),
    [
        (pd.DataFrame({"n": [1, 2], "t": ["é", None]}).astype({"t": "string"}), None),
        (pd.DataFrame({"t": ["é", pd.NA], "n": [1, 2]}, dtype=object).set_index("n"), None),
        ([{"n": np.int64(1), "t": "é"}, {"n": 2}], None),
        ([{"t": "é", "x": 0, "n": 1}, {"n": 2}], ["n", "t"]),
        ({"n": np.array([1, 2]), "t": ["é", None]}, None),
        ([[1, "é"], (2, None)], ["n", "t"]),
        (zip([1, 2], ["é", None], strict=True), ("n", "t")),
        (np.array([[1, "é"], [2, None]]), ["n", "t"]),
    ],
)
def test_each_form_gives_the_same_table(logged, given, columns):
    tracking.log_table("a", given, columns=columns)

    assert json.loads(*logged()) == {"columns": ["n", "t"], "data": [[1, "é"], [2, None]]}


@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_a_histogram_counts_as_numpy_does_and_leaves_the_values_alone(logged, form):
    values = np.random.default_rng(0).normal(size=1000).tolist()
    given = form([*values, NAN, float("inf")])
    tracking.log_histogram("a", given, bins=10)
    tracking.log_histogram("b", np.histogram(values, 10))

    counts, edges = np.histogram(values, 10)
    expected = {"counts": counts.tolist(), "edges": pytest.approx(edges.tolist())}
    assert list(map(json.loads, logged())) == [expected | {"not_finite": 2}, expected | {"not_finite": 0}]
    assert list(given[:1000]) == values


@pytest.mark.parametrize(
    ("given", "edges", "counts"),
    [([0, 2, 2], [-0.5, 0.5, 1.5, 2.5], [1, 0, 2]), (np.ones((2, 2)), [0.5, 1.5], [4]), ([NAN], [], [])],
)
def test_whole_numbers_and_constants_get_a_bin_each(logged, given, edges, counts):
    tracking.log_histogram("a", given)

    found = json.loads(*logged())
    assert (found["edges"], found["counts"]) == (edges, counts)


def test_text_is_text_even_if_a_file_has_that_name(logged, tmp_path):
    (tmp_path / "a.txt").write_text("inside")
    for name, given in zip("abcd", (str(tmp_path / "a.txt"), tmp_path / "a.txt", ["x", "é"], {"k": 1}), strict=True):
        tracking.log_text(name, given)

    assert logged() == [bytes(tmp_path / "a.txt"), b"inside", b"x", "é".encode(), b'{\n  "k": 1\n}']


class Broken:
    def savefig(self, *_, **__):
        raise RuntimeError("no backend")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tracking.log_image("a", np.zeros(5)), "its shape is (5,), not HW"),
        (lambda: tracking.log_image("a", np.zeros((0, 4, 3))), "its shape is (0, 4, 3)"),
        (lambda: tracking.log_image("a", [[1, 2], [3]]), "its rows differ in length"),
        (lambda: tracking.log_image("a", None), "this NoneType is not an array of numbers"),
        (lambda: tracking.log_image("a", "missing.png"), "No such file"),
        (lambda: tracking.log_image("a", "a.tiff"), "not a file that ends in .png"),
        (lambda: tracking.log_image("a", Broken()), "no backend"),
        (lambda: tracking.log_image("", RGB), "its name must be 1 to 250 bytes"),
        (lambda: tracking.log_text("é" * 126, "x"), "its name must be 1 to 250 bytes"),
        (lambda: tracking.log_audio("a", np.ones(3), sample_rate=0), "its sample_rate is 0"),
        (lambda: tracking.log_audio("a", np.ones(3, complex), sample_rate=1), "not real numbers"),
        (lambda: tracking.log_table("a", {"x": [1], "y": [1, 2]}), "its columns differ in length"),
        (lambda: tracking.log_table("a", [[1, 2]], columns=["x"]), "it has 2 columns, and `columns` names 1"),
        (lambda: tracking.log_table("a", 5), "this int is not a table"),
        (lambda: tracking.log_histogram("a", []), "it has no values"),
        (lambda: tracking.log_histogram("a", ["x"]), "this str is not an array"),
        (lambda: tracking.log_html("a", 5), "this int is not HTML"),
    ],
)
def test_what_cannot_be_logged_gives_one_line_and_no_exception(outputs, capsys, call, cause):
    call()
    call()

    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(outputs.iterdir())


def test_a_huge_batch_is_cut_with_a_warning(outputs, capsys):
    tracking.log_image("a", np.zeros((200, 2, 2)))

    assert len(steps(outputs)) == media_files.MAX_FILES_A_CALL
    assert "keeps the first 108 of each call" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["../../up", "..", ".polyaxon-partial-x", "a\\b", "100%2F"])
def test_any_name_is_one_folder(outputs, name):
    tracking.log_text(name, "x")

    (file,) = (path for path in outputs.parent.rglob("*") if path.is_file())
    assert file.parent.parent == outputs / "logged-media/text"
    assert not file.parent.name.startswith(".")


def test_without_a_step_each_replica_goes_on_from_its_last_even_in_a_new_process(outputs, spool, tmp_path):
    library.link(tmp_path / "library")
    job = {"POLYAXON_SPOOL": spool, "PYTHONPATH": tmp_path / "library", "POLYAXON_RUN_OUTPUTS_PATH": outputs}
    script = """
        tracking.log_image("a", [[0.5]])
        tracking.log_image("a", [[0.5]], 10 if "LOCAL_RANK" in os.environ else None)
        assert not {"numpy", "PIL"} & sys.modules.keys()
    """
    for env in (job, job, job | {"LOCAL_RANK": 1}):
        assert run(script, env).stderr == ""

    assert steps(outputs) == [0, 0, 1, 2, 3, 10]


def test_new_media_is_saved_at_once_and_holds_back_no_checkpoint(outputs, monkeypatch):
    sent = []
    Folder(outputs).put(Entry("model.pt", modified=1), io.BytesIO(b"x"))
    monkeypatch.setattr(saving, "SETTLED_AFTER", 3600)
    tracking.log_text("a", "x")
    saving.Saver(Folder(outputs), lambda paths, _: sent.extend(paths), []).save(final=False)

    assert [path.partition("/")[0] for path in sent] == ["model.pt", media_files.FOLDER]
