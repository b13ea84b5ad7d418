"""The error functions, and products that complete a GELU, for which TensorFlow has no operator."""

import math

from edgeconv.converter.frontends.lowering import erf
from edgeconv.converter.frontends.lowering.value import Value, emit
from edgeconv.converter.frontends.tensorflow.registry import operator
from edgeconv.graph import Tensor

_CUBIC_FACTOR = 0.044715

operator("Erf")(erf.erf)


class _Erfc(Value):
    """A result of erfc, which remembers its argument."""

    def __init__(self, argument: Value) -> None:
        super().__init__(erf.erfc(argument).tensor)
        self.argument = argument.tensor


@operator("Erfc")
def complementary_error(x: Value) -> Value:
    return _Erfc(x)


@operator("Mul")
def multiply(a: Value, b: Value) -> Value:
    if a.is_float:
        for first, gate in ((a, b), (b, a)):
            x, factor = erf.scaled(first.tensor)
            is_approximate = _is_tanh_gate(gate.tensor, x)
            if is_approximate or _is_erfc_gate(gate, x):
                return erf.times(emit("GELU", x, approximate=is_approximate), 2 * factor)
    return erf.multiply(a, b)


def _is_erfc_gate(gate: Value, x: Tensor) -> bool:
    """Whether `gate` is `erfc(-x / sqrt(2))`."""
    if not isinstance(gate, _Erfc):
        return False
    negated, factor = erf.scaled(gate.argument)
    return _operands(negated, "NEG") == [x] and _is_near(factor, math.sqrt(0.5))


def _is_tanh_gate(gate: Tensor, x: Tensor) -> bool:
    """Whether `gate` is `1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))`."""
    tanh, offset = erf.with_scalar(gate, "ADD") or (gate, 0)
    if offset != 1 or not _operands(tanh, "TANH"):
        return False
    total, factor = erf.scaled(_operands(tanh, "TANH")[0])
    terms = _operands(total, "ADD")
    if terms[:1] != [x] or not _is_near(factor, math.sqrt(2 / math.pi)):
        return False
    cube, factor = erf.scaled(terms[1])
    is_cube = _operands(cube, "POW")[:1] == [x] and erf.with_scalar(cube, "POW") == (x, 3)
    return is_cube and _is_near(factor, _CUBIC_FACTOR)


def _operands(tensor: Tensor, op: str) -> list[Tensor]:
    return tensor.producer.operands if tensor.producer and tensor.producer.op == op else []


def _is_near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-6)
