"""Random graphs that invite fusion and shared memory."""

import math

import numpy as np

from tests.support.models import as_graph, const, fed, like, op, out
from tests.support.reference import check


def shaped(tensor, shape):
    tensor.shape = tuple(shape)
    return tensor


class RandomGraph:
    """Each method adds a few operators to a tensor, and returns a result whose shape it has set."""

    def __init__(self, pick, x):
        self.pick, self.tensors = pick, [x]

    def grow(self, moves, count, branching):
        for _ in range(count):
            x = self.pick.choice(self.tensors) if self.pick.bool(branching) else self.tensors[-1]
            self.tensors.append(self.pick.choice(moves)(x))
        return [x for x in self.tensors[1:-1] if self.pick.bool(branching)] + self.tensors[-1:]

    def check(self, outputs):
        """Later invokes see stale memory, which the first does not."""
        inputs = as_graph(outputs).inputs
        return check(outputs, then=[[self.pick.array(x.shape, x.dtype) for x in inputs]])

    def partner(self, x):
        """An earlier tensor, a new input or a constant, of the same shape and scale."""
        earlier = [y for y in self.tensors if y.shape == x.shape]
        if self.pick.bool(0.7):
            return self.pick.choice(earlier)
        return self.pick.const_or_fed(self.pick.array(x.shape, x.dtype), x.scale, x.zero_point)

    def map(self, x):
        name = self.pick.choice(["ADD", "SUB", "MAXIMUM", "MINIMUM", "RELU6"])
        if name == "RELU6":
            return shaped(op(name, [x]), x.shape)
        small = self.pick.array(self.pick.choice([(), x.shape[-1:]]), x.dtype)
        other = self.partner(x) if self.pick.bool() else const(small, x.scale, x.zero_point)
        return shaped(op(name, [x, other][:: self.pick.choice([1, -1])]), x.shape)

    def view(self, x):
        count = math.prod(x.shape)
        first = self.pick.choice([d for d in (1, 2, 3, 4, 5) if count % d == 0])
        return shaped(op("RESHAPE", [x, [first, -1]]), (first, count // first))

    def join(self, x):
        if math.prod(x.shape) > 50_000:
            return self.cut(x)
        parts = [x, *(self.partner(x) for _ in range(self.pick.int(0, 2)))]
        axis, shape = self.pick.choice([0, 0, 0, -1]), list(x.shape)
        shape[axis] *= len(parts)
        order = self.pick.rng.permutation(len(parts))
        return shaped(op("CONCATENATION", [parts[i] for i in order], axis=axis), shape)

    def cut(self, x):
        begins = [self.pick.int(0, x.shape[0] - 1)] + [0] * (len(x.shape) - 1)
        shape = [self.pick.int(1, x.shape[0] - begins[0]), *x.shape[1:]]
        return shaped(op("SLICE", [x, begins, shape]), shape)

    def split(self, x):
        count = self.pick.choice([d for d in (1, 2, 3) if x.shape[0] % d == 0])
        parts = [like(x, (x.shape[0] // count, *x.shape[1:])) for _ in range(count)]
        self.tensors += op("SPLIT", [0, x], parts, num_splits=count)
        return self.pick.choice(parts)

    def transpose(self, x):
        return shaped(op("TRANSPOSE", [x, [*range(len(x.shape))][::-1]]), x.shape[::-1])

    def made_dynamic(self, x):
        """The same values, with a shape that is known only during invoke."""
        hidden = op("MINIMUM", [op("MAXIMUM", [fed(x.shape), x.shape]), x.shape])
        return shaped(op("RESHAPE", [x, hidden]), x.shape)

    def pad(self, x):
        sizes = [[0, 0], *([self.pick.int(0, 2) for _ in "ab"] for _ in "yx"), [0, 0]]
        return shaped(op("PAD", [x, sizes]), np.add(x.shape, np.sum(sizes, 1)).tolist())

    def window(self, x, dilates):
        """A window's size, its options, and the height and width of its output."""
        size, stride = self.pick.choice([1, 1, 2, 3, 3, 3, 5]), self.pick.choice([1, 1, 1, 2])
        dilation = 2 if dilates and self.pick.bool(0.15) else 1
        reach = (size - 1) * dilation + 1
        is_same = self.pick.bool() or reach > min(x.shape[1:3])
        options = {
            "padding": "SAME" if is_same else "VALID",
            "stride_h": stride,
            "stride_w": stride,
        }
        if dilates:
            options |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
        return size, options, [(d - (1 if is_same else reach)) // stride + 1 for d in x.shape[1:3]]

    def pool(self, x):
        x = self.pad(x) if self.pick.bool(0.3) else x
        size, options, image = self.window(x, dilates=False)
        name = self.pick.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
        y = op(name, [x], filter_height=size, filter_width=size, **options)
        return shaped(y, (x.shape[0], *image, x.shape[3]))

    def gate(self, x):
        """SiLU, with or without a gain for each channel."""
        gain = const(self.pick.array(x.shape[-1:], x.dtype), x.scale and 1 / 64, x.zero_point)
        inner = op("MUL", [x, gain]) if self.pick.bool() else x
        lowest = -128 * (x.dtype == "int8")
        odds = op("LOGISTIC", [inner], out(x.dtype, x.scale and 1 / 256, lowest))
        return shaped(op("MUL", [x, odds]), x.shape)

    def mix(self, x):
        """A pointwise layer, which can read its input where it lies."""
        return self.layer(x, 1, {"stride_h": 1, "stride_w": 1}, x.shape[1:3])

    def convolve(self, x):
        x = self.pad(x) if self.pick.bool(0.4) else x
        return self.layer(x, *self.window(x, dilates=True))

    def layer(self, x, size, options, image):
        if size > 1 and self.pick.bool(0.8):
            name, shape, taps = "DEPTHWISE_CONV_2D", (1, size, size, x.shape[3]), size**2
            channels, options["depth_multiplier"] = x.shape[3], 1
        else:
            channels = self.pick.choice([x.shape[3], 8, 19, 32, 40])
            name, shape, taps = "CONV_2D", (channels, size, size, x.shape[3]), size**2 * x.shape[3]
        bound = math.sqrt(3 / taps)  # keeps the spread of the values as it is
        if x.scale is None:
            weights = const(self.pick.array(shape, "float32", -bound, bound))
            bias = const(self.pick.array([channels], "float32", -1, 1))
        else:
            middle = 128 if x.dtype == "uint8" else 0
            values = self.pick.array(shape, x.dtype, middle - 127, middle + 127)
            weights = const(values, bound / 127, middle)
            bias = const(self.pick.array([channels], "int32", -999, 999), x.scale * weights.scale)
        return shaped(op(name, [x, weights, bias], **options), (x.shape[0], *image, channels))


def source(pick, shape):
    dtype = pick.choice(["float32", "int8", "int8", "uint8"])
    if dtype == "float32":
        return fed(pick.array(shape))
    return fed(pick.array(shape, dtype), 1 / 16, pick.int(-20, 20) + 128 * (dtype == "uint8"))
