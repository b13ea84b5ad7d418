import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support import programs
from tests.support.models import build, const, fed, op, out

SCORES = np.float32([[0.1, 0.7, 0.2]])
PIXELS = np.random.default_rng(0).integers(256, size=(1, 8, 10, 3), dtype="uint8")


def save(content, name="m.tflite"):
    Path(name).write_bytes(content)
    return name


def only_output(edgeconv, *arguments):
    result = edgeconv("run", *arguments, "--output", "out.npz")
    assert result.status == 0, result.err
    (value,) = np.load("out.npz").values()
    return value


@pytest.mark.parametrize(
    "labels",
    [
        "ant\ncrème brûlée\ndog\n",
        "\ufeffant\r\ncrème brûlée\r\ndog\r\n\r\n",
        "0 ant\n1 crème brûlée\n2 dog",
        "background\nant\ncrème brûlée\ndog\n",
    ],
)
def test_top_classes_with_labels_as_people_save_them(edgeconv, labels):
    model = save(programs.identity((1, 3)), "mon modèle.tflite")
    np.save("a=b é.npy", SCORES)
    Path("labels.txt").write_bytes(labels.encode())
    rows = edgeconv("run", model, "-i", "a=b é.npy", "--labels", "labels.txt", "--top", 2).rows()
    assert rows == [["0.7000", "1", "crème", "brûlée"], ["0.2000", "2", "dog"]]


@pytest.mark.parametrize(
    "change",
    [np.float64, np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x[0], np.uint8],
    ids=["float64", "Fortran", "big-endian", "no batch axis", "bytes"],
)
def test_arrays_as_people_save_them(edgeconv, change):
    np.save("x.npy", change(PIXELS.astype("float32")))
    actual = only_output(edgeconv, save(programs.identity(PIXELS.shape)), "-i", "x.npy")
    np.testing.assert_array_equal(actual, PIXELS.astype("float32"), strict=True)


def test_an_image_is_turned_upright_and_normalized_for_channels_first(edgeconv):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(PIXELS[0])).save("photo.PNG", exif=exif)
    model = save(programs.identity((1, 3, 8, 10)))
    actual = only_output(edgeconv, model, "-i", "photo.PNG", "--mean", "1,2,3", "--std", "4")
    np.testing.assert_array_equal(
        actual, ((PIXELS - np.float32([1, 2, 3])) / 4).transpose(0, 3, 1, 2)
    )


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "flags", "expected"),
    [
        ("uint8", 1 / 128, 128, [], PIXELS),
        ("int8", 1 / 128, 0, [], PIXELS - 128.0),
        ("int8", 0.5, -100, ["--mean", 0, "--std", 2], np.minimum(PIXELS - 100.0, 127)),
        ("uint8", 1, 0, ["--mean", 100, "--std", 50], PIXELS),  # Folded in: never twice.
    ],
)
def test_pixels_for_a_quantized_input(edgeconv, dtype, scale, zero_point, flags, expected):
    Image.fromarray(PIXELS[0]).save("photo.png")
    model = save(programs.identity(PIXELS.shape, dtype, scale, zero_point))
    np.testing.assert_array_equal(only_output(edgeconv, model, "-i", "photo.png", *flags), expected)


def test_floats_are_quantized_and_integers_are_taken_as_stored(edgeconv):
    model = save(programs.identity((4,), "int8", 0.5, 10))
    for value, expected in (
        ([0.25, -0.25, 1, 999], [11, 9, 12, 127]),
        ([1, 2, 3, 4], [1, 2, 3, 4]),
    ):
        np.save("x.npy", value)
        assert only_output(edgeconv, model, "-i", "x.npy").tolist() == expected


@pytest.mark.parametrize(
    "inputs",
    [
        ["a.npy", "b.npy"],
        ["t1=b.npy", "a.npy"],
        ["x1=b.npy", "x0=a.npy"],
        ["named.npz"],
        ["listed.npz"],
    ],
)
def test_several_inputs_by_place_name_or_archive(edgeconv, inputs):
    rows = np.arange(12, dtype="float32").reshape(3, 4)
    np.save("a.npy", rows[:1])
    np.save("b.npy", rows[1:])
    np.savez("named.npz", t1=rows[1:], x0=rows[:1])
    np.savez("listed.npz", rows[:1], rows[1:])
    flags = [f"--input={text}" for text in inputs]
    assert np.array_equal(only_output(edgeconv, save(programs.two_signatures()), *flags), rows)


def test_another_signature(edgeconv):
    np.save("x.npy", [[1, 2, 3, 4]])
    flags = "--signature", "flip", "-i", "x.npy"
    assert only_output(edgeconv, save(programs.two_signatures()), *flags).tolist() == [[4, 3, 2, 1]]


def test_dump_saves_each_iteration_of_a_loop(edgeconv):
    np.save("x.npy", [3])
    assert edgeconv("run", save(programs.countdown()), "-i", "x.npy", "--dump", "d.npz").status == 0
    saved = {name: value.item() for name, value in np.load("d.npz").items()}
    assert (saved.pop("t0"), saved.pop("t1")) == (3, 0)
    assert [value for value in saved.values() if type(value) is int] == [2, 1, 0]
    assert [value for value in saved.values() if type(value) is bool] == [True, True, True, False]
    assert all("#" in name for name in saved)


def test_names_stay_text(edgeconv):
    content = programs.identity((1, 3)).replace(b"\2\0\0\0t2\0", b"\3\0\0\0\x1b[H")
    content = content.replace(b"\3\0\0\0\x1b[H", b"\2\0\0\0\x1bc\0")
    np.save("x.npy", SCORES)
    Path("labels.txt").write_text("a\n[red]:cat:[/bold]\x07\nc")
    result = edgeconv("run", save(content), "-i", "x.npy", "--labels", "labels.txt")
    assert result.out.startswith(r"\x1bc: float32")
    assert result.rows()[0][2] == r"[red]:cat:[/bold]\x07"
    assert "\x1b" not in edgeconv("inspect", "m.tflite").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --input for 't0' float32 [1, 3]"),
        (["-i", "missing.npy"], "No such file"),
        (["-i", "wide.npy"], "has shape [1, 3], but the data has [1, 4]"),
        (["-i", "objects.npy"], "pickles are never loaded"),
        (["-i", "y=x.npy"], "neither a file nor NAME=FILE"),
        (["-i", "x.npy", "-i", "x.npy"], "too many"),
        (["-i", "photo.png"], "not clearly that of an image"),
        (["-i", "x.npy", "--labels", "two.txt"], "2 labels, but the model has 3"),
        (["-i", "x.npy", "--mean", "red"], "not a list of numbers"),
        (["-i", "x.npy", "--signature", "other"], "no signature"),
        (["-i", "x.npy", "-o", "out.txt"], ".npz or a .png"),
        (["-i", "x.npy", "-o", "out.png"], "needs an image"),
        (["-i", "x.npz", "-o", "x.npz"], "would overwrite"),
        (["-i", "x.npy", "--dump", "no/d.npz"], "no folder"),
    ],
)
def test_mistakes_are_refused_and_write_nothing(edgeconv, arguments, message):
    model = save(programs.identity((1, 3)))
    np.save("x.npy", SCORES)
    np.savez("x.npz", SCORES)
    np.save("wide.npy", np.zeros((1, 4)))
    np.save("objects.npy", np.array([{}]))
    Image.new("RGB", (4, 4)).save("photo.png")
    Path("two.txt").write_text("a\nb\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in edgeconv("run", model, *arguments).refusal()
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_failed_run_leaves_no_dump(edgeconv):
    model = save(build(op("GATHER", [const([5.0, 6.0]), fed(np.int32([0]))]))[0])
    np.save("x.npy", [7])
    assert "GATHER" in edgeconv("run", model, "-i", "x.npy", "--dump", "d.npz").refusal()
    assert sorted(path.name for path in Path().iterdir()) == ["m.tflite", "x.npy"]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["TF1", "TF2"])
@pytest.mark.parametrize(
    ("fit", "box"),
    [("crop", "60 30 100 70"), ("stretch", "20 30 100 70"), ("letterbox", "20 10 100 90")],
)
def test_boxes_are_in_the_pictures_pixels(edgeconv, order, fit, box):
    values = [[[[0.3, 0.1, 0.7, 0.5], [0, 0, 1, 1]]], [[1.0, 0]], [[0.75, 0.25]], [2.0]]
    image = fed(np.zeros((1, 8, 8, 3), "uint8"))
    outputs = [op("RESHAPE", [const(v), list(np.shape(v))], out("float32")) for v in values]
    graph = programs.Graph([image], [outputs[i] for i in order])
    Image.new("RGB", (200, 100)).save("photo.png")
    Path("labels.txt").write_text("???\nperson\nbicycle\n")
    flags = "-i", "photo.png", "--fit", fit, "--labels", "labels.txt", "-o", "boxes.png"
    rows = edgeconv("run", save(build(graph)[0]), *flags).rows()
    assert rows[1:] == [["0.750", "1", "bicycle", *box.split()]]
    left, _, _, bottom = map(int, box.split())
    assert Image.open("boxes.png").getbbox()[::3] == (left, bottom + 1)


def test_a_detector_with_metadata_needs_no_flags(edgeconv, corpus):
    shutil.copy(corpus / "data/photos/cats_and_dogs.jpg", "pets.jpg")
    model = corpus / "tflite/ssd_mobilenet_v1_coco_uint8.tflite"
    rows = edgeconv("run", model, "-i", "pets.jpg", "--fit", "stretch", "-o", "boxes.png").rows()
    assert "cat" in {row[2] for row in rows}
    assert Image.open("boxes.png").size == Image.open("pets.jpg").size


def test_a_table_of_anchors_is_not_taken_for_a_mask(edgeconv, corpus):
    model, photo = (
        corpus / "tflite/arm_ssd_mobilenet_v3_int8.tflite",
        corpus / "data/photos/owl.jpg",
    )
    assert (
        "save these outputs as .npz" in edgeconv("run", model, "-i", photo, "-o", "a.png").refusal()
    )


def test_a_segmenter_with_metadata_paints_its_mask(edgeconv, corpus):
    photo = corpus / "data/photos/bird_segmentation.bmp"
    model = corpus / "tflite/deeplabv3_257_f32.tflite"
    rows = edgeconv("run", model, "-i", photo, "-o", "mask.png").rows()
    assert [row[2] for row in rows[:2]] == ["background", "bird"]
    painted = (np.asarray(Image.open("mask.png")) != np.asarray(Image.open(photo))).any(axis=2)
    truth = np.asarray(Image.open(corpus / "data/masks/bird_segmentation_mask.bmp")) == 3
    assert (painted & truth).sum() / (painted | truth).sum() > 0.7
