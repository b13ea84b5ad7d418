import pickle

import numpy as np
import pytest

from edgeconv.data import InputSpec, samples
from edgeconv.errors import InputError

X = InputSpec("x:0", (1, 2, 3), np.float32)
IDS = InputSpec("ids", (1, 2), np.int32)
ROWS = np.arange(24, dtype=np.float32).reshape(4, 2, 3)


@pytest.mark.parametrize(
    "saved", [ROWS, ROWS[:, None], ROWS.astype(float), np.asfortranarray(ROWS), ROWS.astype(">f4")]
)
def test_every_form_of_a_stack_gives_the_same_samples(tmp_path, saved):
    np.save(tmp_path / "x.npy", saved)
    found = samples(tmp_path / "x.npy", [X], mean=100, std=3)  # Arrays are already normalized.
    values = [sample["x:0"] for sample in found]
    assert found.count == len(list(found)) == 4
    assert np.array_equal(values, ROWS[:, None])
    assert all(value.dtype == np.float32 and value.flags.c_contiguous for value in values)


def test_one_sample_without_a_batch_axis():
    (sample,) = samples([{"x:0": ROWS[1]}], [X])
    assert np.array_equal(sample["x:0"], ROWS[1:2])


def test_bytes_for_a_float_input_are_pixels():
    (sample,) = samples([ROWS[0].astype(np.uint8)], [X], mean=1, std=2)
    assert np.array_equal(sample["x:0"], (ROWS[:1] - 1) / 2)


def test_npz_by_name_or_position(tmp_path):
    np.savez(tmp_path / "a.npz", **{"ids": [7, 8], "x:0": ROWS, "labels": [0]})
    np.savez_compressed(tmp_path / "b.npz", ROWS, [7, 8])
    found = list(samples(tmp_path, [X, IDS]))
    assert np.array_equal([sample["x:0"][0] for sample in found], [*ROWS, *ROWS])
    assert [sample["ids"].tolist() for sample in found] == [[[7, 8]]] * 8


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"x:0": ROWS}, "inputs are"),
        ({"x:0": ROWS.swapaxes(1, 2), "ids": [1, 2]}, r"has shape \[1, 2, 3\], but"),
        ({"x:0": ROWS, "ids": np.ones((3, 2))}, "same number of samples"),
        ({"x:0": ROWS[:0], "ids": [1, 2]}, "at least one"),
        ({"x:0": ROWS, "ids": [1.5, 2]}, "cannot hold"),
        ({"x:0": ROWS, "ids": [2**40, 2]}, "cannot hold"),
        ({"x:0": ROWS.astype(float) * 1e300, "ids": [1, 2]}, "cannot hold"),
        ({"x:0": ROWS, "ids": ["a", "b"]}, "not numbers"),
    ],
)
def test_data_that_does_not_fit(values, cause):
    with pytest.raises(InputError, match=cause):
        list(samples([values], [X, IDS]))


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([{}], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(ROWS))
    for name in ["a.npy", "b.npz", "c.npy"]:
        with pytest.raises(InputError, match="pickles are never loaded"):
            samples(tmp_path / name, [X])


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez_compressed)])
def test_truncated_files(tmp_path, name, save):
    path = tmp_path / name
    save(path, ROWS)
    content = path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            samples(path, [X])
