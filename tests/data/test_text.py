import pytest

from edgeconv.data import align_labels, read_labels
from edgeconv.data.typed import parse_named_shape, parse_numbers, parse_shape
from edgeconv.errors import InputError

LABELS = ["chat", "café, noir", "3 toed sloth"]


@pytest.mark.parametrize(
    "text",
    [
        "chat\ncafé, noir\n3 toed sloth",
        "\ufeffchat\r\ncafé, noir\r\n3 toed sloth\r\n\r\n",
        "chat\rcafé, noir\r3 toed sloth\r",
        "\nchat \n\n café, noir\n\n3 toed sloth\n",
        "0 chat\n1  café, noir\n2\t3 toed sloth\n",
        "2: 3 toed sloth\n0: chat\n1:café, noir\n",
        "1. chat\n2. café, noir\n3. 3 toed sloth\n",
        "0,chat\n1,café, noir\n2,3 toed sloth\n",
        "background\nchat\ncafé, noir\n3 toed sloth\n",
        "chat\ncafé, noir\n3 toed sloth\n\nand 255 marks pixels\nto be ignored\n",
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert align_labels(read_labels(tmp_path / "labels.txt"), 3) == LABELS


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0\n1\n2\n", ["0", "1", "2"]),
        ("20 km/h\n30 km/h\n", ["20 km/h", "30 km/h"]),
        ("0 person\n2 car\n", ["person", "", "car"]),
    ],
)
def test_numbers_in_labels(tmp_path, text, labels):
    (tmp_path / "labels.txt").write_text(text)
    assert read_labels(tmp_path / "labels.txt") == labels


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_by_name(tmp_path, encoding):
    (tmp_path / "labels.txt").write_text("café", encoding)
    with pytest.raises(InputError, match="not UTF-8"):
        read_labels(tmp_path / "labels.txt")


def test_an_extra_label_is_not_guessed_away():
    with pytest.raises(InputError, match="3 labels, but the model has 2 classes"):
        align_labels(LABELS, 2)


@pytest.mark.parametrize(
    "text", ["1,3,224,224", "1x3x224x224", "[1, 3, 224, 224]", "(1,3,224,224,)", " 1 3 224 224"]
)
def test_shapes_as_people_type_them(text):
    assert parse_named_shape(text) == (None, (1, 3, 224, 224))
    assert parse_named_shape(f"tower/input:0={text}") == ("tower/input:0", (1, 3, 224, 224))


def test_free_sizes_scalars_and_numbers():
    assert parse_shape("[None, ?, -1, 3]") == (-1, -1, -1, 3)
    assert parse_shape("[]") == ()
    assert parse_numbers("[0.5, -1, 1e2]") == (0.5, -1, 100)


@pytest.mark.parametrize("text", ["1,,3", "1.5,3", "-2,3", "N,3", "1,99999999999"])
def test_bad_shapes(text):
    with pytest.raises(InputError, match="not a shape"):
        parse_shape(text)
