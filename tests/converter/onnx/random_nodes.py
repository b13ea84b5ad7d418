"""Random nodes, over the attributes where converters are known to go wrong.

Each function takes a random.Random and returns the operator, its input's shape, its constant
inputs and its attributes.
"""

import numpy as np

from tests.converter.onnx.support import floats

INT64_MAX = 2**63 - 1


def some(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def image_shape(rng, rank, channels=None):
    """One in three has C = H = W, where no shape can tell the layout."""
    if rng.random() < 1 / 3:
        return [rng.randint(1, 2), *[channels or rng.randint(4, 6)] * (rank + 1)]
    return [rng.randint(1, 2), channels or rng.randint(1, 4), *some(rng, rank, 5, 10)]


def any_shape(rng, least_rank=1):
    rank = rng.randint(least_rank, 6)
    return [rng.randint(2, 3)] * rank if rng.random() < 1 / 3 else some(rng, rank, 1, 4)


def signed_axes(rng, rank, count):
    return [axis - rank * rng.randint(0, 1) for axis in rng.sample(range(rank), count)]


def window(rng, sizes):
    rank = len(sizes)
    kernel = [rng.randint(1, min(4, size)) for size in sizes]
    attributes = {"kernel_shape": kernel, "strides": some(rng, rank, 1, 3)}
    if rng.random() < 0.35:
        # A stride beyond the kernel may ask for negative padding, on which no two runtimes agree.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
        return attributes | {"auto_pad": rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if rng.random() < 0.3:
        attributes["dilations"] = [
            rng.randint(1, 1 + (2 * k <= n)) for k, n in zip(kernel, sizes, strict=True)
        ]
    return attributes | {"pads": [rng.randint(0, k - 1) for k in kernel * 2]}


def conv(rng):
    group, per_group = rng.choice([1, 1, 2, 4]), rng.randint(1, 3)
    shape = image_shape(rng, rng.choice([1, 2, 2, 3]), group * per_group)
    attributes, outputs = window(rng, shape[2:]), group * rng.randint(1, 3)
    weights = floats(outputs, per_group, *attributes["kernel_shape"])
    return (
        "Conv",
        shape,
        [weights, rng.choice([None, floats(outputs)])],
        attributes | {"group": group},
    )


def conv_transpose(rng):
    group, per_group = rng.choice([1, 1, 1, 2, 3]), rng.randint(1, 3)
    shape = image_shape(rng, rng.choice([1, 2, 2, 3]), group * rng.randint(2, 3))
    attributes = window(rng, shape[2:]) | {"group": group}
    if "pads" in attributes:
        attributes["pads"] = [min(amount, 2) for amount in attributes["pads"]]
    if rng.random() < 0.5:
        attributes["output_padding"] = [rng.randrange(step) for step in attributes["strides"]]
    elif rng.random() < 0.3 and "dilations" not in attributes:
        rows = zip(shape[2:], attributes["strides"], attributes["kernel_shape"], strict=True)
        attributes["output_shape"] = [(n - 1) * s + k - rng.randrange(k) for n, s, k in rows]
        attributes.pop("pads", None)
    weights = floats(shape[1], per_group, *attributes["kernel_shape"])
    return (
        "ConvTranspose",
        shape,
        [weights, rng.choice([None, floats(group * per_group)])],
        attributes,
    )


def pool(rng):
    op = rng.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"])
    shape = image_shape(rng, rng.choice([1, 2, 2, 3]))
    attributes = window(rng, shape[2:])
    if "pads" in attributes:
        attributes["ceil_mode"] = rng.randint(0, 1)
    if op == "AveragePool":
        ambiguous = attributes.get("ceil_mode") and "dilations" in attributes  # and so refused
        attributes["count_include_pad"] = 0 if ambiguous else rng.randint(0, 1)
    if op == "MaxPool" and rng.random() < 0.3:
        attributes |= {"outputs": 2, "storage_order": rng.randint(0, 1)}
    return op, shape, [], attributes


def resize(rng):
    mode = rng.choice(["nearest", "linear", "cubic"])
    shape = image_shape(rng, 2 if mode == "cubic" else rng.choice([1, 2, 2, 2, 3]))
    coordinates = ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners"]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": rng.choice(
            [*coordinates, "asymmetric", "tf_crop_and_resize"]
        ),
        "nearest_mode": rng.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    }
    if mode == "cubic":
        attributes |= {
            "cubic_coeff_a": rng.choice([-0.5, -0.75]),
            "exclude_outside": rng.randint(0, 1),
        }
    roi, rank = None, len(shape) - 2
    if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize":
        starts, ends = ([rng.uniform(a, a + 0.5) for _ in range(rank)] for a in (-0.1, 0.6))
        roi = np.float32([0, 0, *starts, 1, 1, *ends])
        attributes["extrapolation_value"] = 7.0
    elif mode != "nearest" and rng.random() < 0.2:
        attributes |= {"antialias": 1, "dynamic": []}
    if roi is not None or rng.random() < 0.5:
        return (
            "Resize",
            shape,
            [roi, None, np.int64([*shape[:2], *some(rng, rank, 1, 16)])],
            attributes,
        )
    scales = [rng.choice([0.3, 0.5, 0.6, 0.75, 1, 1.3, 1.5, 2, 2, 2.5, 3, 4]) for _ in range(rank)]
    return "Resize", shape, [None, np.float32([1, 1, *scales])], attributes


def old_resize(rng):
    opset, mode = rng.choice([7, 9, 10]), rng.choice(["nearest", "linear"])
    choices = [1, 1.5, 2, 2.4, 3] + [0.4, 0.5, 0.75] * (opset == 10)
    scales = [1.0, 1.0, *(float(rng.choice(choices)) for _ in range(2))]
    attributes = {"mode": mode, "opset": opset}
    if opset == 7:
        return "Upsample", image_shape(rng, 2), [], attributes | {"scales": scales}
    return (
        "Resize" if opset == 10 else "Upsample",
        image_shape(rng, 2),
        [np.float32(scales)],
        attributes,
    )


def pad(rng):
    shape, mode = any_shape(rng), rng.choice(["constant", "constant", "reflect", "edge", "wrap"])
    axes = signed_axes(rng, len(shape), rng.randint(1, len(shape)))
    limits = {"constant": lambda n: (-((n - 1) // 2), 3), "edge": lambda n: (0, 3)}
    pads = [rng.randint(*limits.get(mode, lambda n: (0, n - 1))(shape[axis])) for axis in axes * 2]
    value = rng.choice([None, np.float32(0), np.float32(1.5)])
    return "Pad", shape, [np.int64(pads), value, np.int64(axes)], {"mode": mode}


def strided_slice(rng):
    shape = any_shape(rng)
    axes = signed_axes(rng, len(shape), rng.randint(1, min(2, len(shape))))
    steps = [rng.choice([1, 1, 2, 3, -1, -1, -2]) for _ in axes]
    starts = [rng.choice([0, 1, -2, -9] if step > 0 else [-1, -2, 2, INT64_MAX]) for step in steps]
    ends = [
        rng.choice([-1, 3, 99, INT64_MAX] if step > 0 else [0, -4, -INT64_MAX]) for step in steps
    ]
    return "Slice", shape, [np.int64(column) for column in (starts, ends, axes, steps)], {}


def gather(rng):
    shape, op = any_shape(rng), rng.choice(["Gather", "GatherElements"])
    [axis] = signed_axes(rng, len(shape), 1)
    wanted = (
        some(rng, rng.randint(0, 2), 1, 3) if op == "Gather" else [rng.randint(1, n) for n in shape]
    )
    indices = np.random.default_rng(rng.getrandbits(32)).integers(-shape[axis], shape[axis], wanted)
    return op, shape, [indices], {"axis": axis}


def broadcast(rng):
    full = any_shape(rng)
    a, b = (
        [rng.choice([1, n, n]) for n in full[rng.randint(0, len(full)) * cut :]]
        for cut in rng.sample([0, 1], 2)
    )
    op = rng.choice(["Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "Expand"])
    return op, a, [np.int64(b) if op == "Expand" else floats(*b, seed=1)], {}


def matmul(rng):
    batch, (rows, depth, columns) = any_shape(rng)[:4], some(rng, 3, 1, 5)
    a, b = ([rng.choice([1, n]) for n in batch[rng.randint(0, len(batch)) :]] for _ in range(2))
    left = rng.choice([[depth], *[[*a, rows, depth]] * 3])
    return "MatMul", left, [floats(*rng.choice([[depth], *[[*b, depth, columns]] * 3]))], {}


def reduction(rng):
    shape = any_shape(rng)
    op = rng.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"])
    axes = signed_axes(rng, len(shape), rng.randint(1, len(shape)))
    attributes = {"keepdims": rng.randint(0, 1)}
    if rng.random() < 0.5:
        return f"Reduce{op}", shape, [], attributes | {"axes": axes, "opset": 11}
    return f"Reduce{op}", shape, [np.int64(axes)], attributes


def along_axis(rng):
    shape = any_shape(rng, 2)
    op = rng.choice(["Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "Flatten", "TopK"])
    [axis] = signed_axes(rng, len(shape), 1)
    attributes = {"axis": axis, "opset": rng.choice([11, 13])}
    if op == "TopK":
        k = np.int64([rng.randint(1, shape[axis])])
        return op, shape, [k], attributes | {"largest": rng.randint(0, 1), "outputs": 2}
    return op, shape, [], attributes


def recurrent(rng):
    op, gates = rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = rng.choice(["forward", "reverse", "bidirectional"])
    ways, steps, batch, hidden = 1 + (direction == "bidirectional"), rng.choice([1, 4, 35]), 2, 3

    def maybe(value):
        return rng.choice([None, value])

    constants = [floats(ways, gates * hidden, 4), floats(ways, gates * hidden, hidden) / 3]
    constants += [
        maybe(floats(ways, 2 * gates * hidden)),
        maybe(np.int32(some(rng, batch, 1, steps))),
    ]
    constants += [maybe(floats(ways, batch, hidden))]
    attributes = {"direction": direction, "hidden_size": hidden, "outputs": 2, "clip": maybe(1.5)}
    if op == "GRU":
        attributes["linear_before_reset"] = rng.randint(0, 1)
    if op == "LSTM":
        constants += [maybe(floats(ways, batch, hidden, seed=1)), maybe(floats(ways, 3 * hidden))]
        attributes |= {"outputs": 3, "input_forget": rng.randint(0, 1)}
    return op, [steps, batch, 4], constants, attributes


def grid_sample(rng):
    shape = image_shape(rng, 2)
    attributes = {
        "mode": rng.choice(["linear", "nearest", "cubic"]),
        "padding_mode": rng.choice(["zeros", "border", "reflection"]),
        "align_corners": rng.randint(0, 1),
    }
    return "GridSample", shape, [floats(shape[0], *some(rng, 2, 1, 6), 2)], attributes


def roi_align(rng):
    shape, count = image_shape(rng, 2), rng.randint(1, 3)
    boxes = [[rng.uniform(a, a + 5) for a in (-2, -2, 4, 4)] for _ in range(count)]
    attributes = {
        "mode": rng.choice(["avg", "max"]),
        "sampling_ratio": rng.randint(0, 2),
        "output_height": rng.randint(1, 3),
        "output_width": rng.randint(1, 3),
        "spatial_scale": rng.choice([1.0, 0.5]),
        "opset": rng.choice([10, 16]),
    }
    return (
        "RoiAlign",
        shape,
        [np.float32(boxes), np.int64(some(rng, count, 0, shape[0] - 1))],
        attributes,
    )


FAMILIES = [
    conv, conv_transpose, pool, resize, old_resize, pad, strided_slice, gather, broadcast, matmul,
    reduction, along_axis, recurrent, grid_sample, roi_align,
]  # fmt: skip
