"""A small network with one place for each kind of fault, and the faults."""

import functools

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import edgeconv
from tests.support import models

SHAPE = (1, 3, 6, 6)


def samples(count=8):
    return [{"x": x} for x in np.random.default_rng(1).standard_normal((count, *SHAPE), "float32")]


def onnx_network(qdq=False):
    """Two convolutions, a resize, and a stack of two branches along an axis that hides a swap."""
    random, nodes, constants = np.random.default_rng(0), [], {}

    def add(op, name, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(inputs)]
        constants.update({n: x for n, x in zip(names, inputs, strict=True) if n is not x})
        nodes.append(helper.make_node(op, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def rounded(x, scale):
        grid = np.float32(scale), np.int8(3)
        return (
            add("DequantizeLinear", f"{x}_dq", add("QuantizeLinear", f"{x}_q", x, *grid), *grid)
            if qdq
            else x
        )

    def conv(name, x, depth):
        steps, scale = random.integers(-127, 128, (4, depth, 3, 3), "int8"), np.float32(0.002)
        weights = (
            add("DequantizeLinear", f"{name}_w", steps, scale, np.int8(0)) if qdq else steps * scale
        )
        return rounded(add("Conv", name, x, weights, pads=[1] * 4), 0.02)

    x = conv("second", conv("first", rounded("x", 0.03), 3), 4)
    x = rounded(add("Resize", "grow", x, "", "", np.int64([1, 4, 9, 9]), mode="linear"), 0.02)
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    initializers = [numpy_helper.from_array(np.asarray(v), n) for n, v in constants.items()]
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)
    graph = helper.make_graph(nodes, "network", [source], [output], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def tensorflow_network():
    import tensorflow as tf

    @tf.function(autograph=False)
    def network(x):
        y = tf.stack([tf.tanh(x), tf.nn.relu(x), x], axis=1, name="stack")
        return tf.multiply(y, y, name="square")

    return network.get_concrete_function(tf.TensorSpec(SHAPE, name="x"))


@functools.cache
def converted(kind, form):
    """The source and its file. `form` is "float32", "int8" (quantized by us) or "qdq"."""
    source = tensorflow_network() if kind == "tensorflow" else onnx_network(form == "qdq")
    options = {"quantize": "int8", "calibration": samples()} if form == "int8" else {}
    return source, edgeconv.convert(source, verify=False, **options)


def edit(content, op, occurrence, change):
    """Change one operator with LiteRT's schema classes. Gives the file and its index."""
    model = models.unpack(content)
    graph = model.subgraphs[0]
    codes = [
        models.BUILTINS[model.operatorCodes[o.opcodeIndex].builtinCode] for o in graph.operators
    ]
    index = [i for i, code in enumerate(codes) if code == op][occurrence]
    change(model, graph.tensors, graph.operators[index])
    return models.pack(model), index


def scale_weights(model, tensors, operator):
    weights = tensors[operator.inputs[1]]
    if weights.quantization and weights.quantization.scale is not None:
        for index in operator.inputs[1:]:  # A bias's scale must stay the product of the others.
            tensors[index].quantization.scale = tensors[index].quantization.scale * np.float32(1.05)
    else:
        buffer = model.buffers[weights.buffer]
        buffer.data = (np.frombuffer(buffer.data, "float32") * np.float32(1.05)).tobytes()


def shift_zero_point(model, tensors, operator):
    quantization = tensors[operator.outputs[0]].quantization
    quantization.zeroPoint = quantization.zeroPoint + 5


def swap_axis(model, tensors, operator):
    operator.builtinOptions.axis += 1


def flip_half_pixel(model, tensors, operator):
    operator.builtinOptions.halfPixelCenters = not operator.builtinOptions.halfPixelCenters


#: The network, the operator and which of its kind, its source node, and the change.
FAULTS = {
    "weights": ("onnx", "CONV_2D", 1, "second", scale_weights),
    "zero point": ("onnx", "CONV_2D", 0, "first", shift_zero_point),
    "pack axis": ("tensorflow", "PACK", 0, "stack", swap_axis),
    "half pixel": ("onnx", "RESIZE_BILINEAR", 0, "grow", flip_half_pixel),
}
