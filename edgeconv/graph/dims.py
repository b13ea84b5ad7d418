"""Dimensions that are unknown until run time.

A `Symbol` is a polynomial in named unknowns, so `batch * 12 * length // batch` is `12 * length`.
Equal symbols have equal values at run time; unequal ones may or may not.
"""

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

_LONGEST_NAME = 80
_MOST_TERMS = 16
_serial = itertools.count()
_FUNCTIONS: dict[str, Callable[..., int | None]] = {
    "floordiv": lambda a, b: a // b if b else None,
    "min": min,
    "max": max,
    "broadcast": max,
    "same": lambda a: a,
}


class Factor(str):
    """An unknown. It compares by its name, and remembers how it is computed."""

    function: str = ""
    arguments: tuple[Any, ...] = ()
    #: False if it may be negative, as a number read from a tensor may be.
    is_size: bool = True


_Terms: TypeAlias = dict[tuple[Factor, ...], int]  # sorted factors -> coefficient


@dataclass(frozen=True)
class Symbol:
    terms: tuple[tuple[tuple[Factor, ...], int], ...]
    #: The names given to `symbol` on which this value depends, for error messages.
    roots: frozenset[str] = field(default=frozenset(), compare=False)

    def __add__(self, other: "Dim") -> "Dim":
        terms = _terms(self)
        for factors, coefficient in _terms(other).items():
            terms[factors] = terms.get(factors, 0) + coefficient
        return _polynomial(terms, self, other)

    def __mul__(self, other: "Dim") -> "Dim":
        terms: _Terms = {}
        for (left, a), (right, b) in itertools.product(self.terms, _terms(other).items()):
            factors = tuple(sorted(left + right))
            terms[factors] = terms.get(factors, 0) + a * b
        return _polynomial(terms, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other

    def __floordiv__(self, other: "Dim") -> "Dim":
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: "Dim") -> "Dim":
        return _floor_divide(other, self)

    def __repr__(self) -> str:
        def term(factors: tuple[Factor, ...], coefficient: int) -> str:
            return "*".join(
                factors if coefficient == 1 and factors else (str(coefficient), *factors)
            )

        return "+".join(term(*item) for item in reversed(self.terms)).replace("+-", "-")


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]


def of_factor(factor: Factor, roots: frozenset[str] = frozenset()) -> Symbol:
    return Symbol((((factor,), 1),), roots)


def symbol(name: str) -> Symbol:
    """The unknown called `name`. Every use of one name stands for the same size."""
    return of_factor(Factor(name), frozenset([name]))


def unknown(*depends_on: Dim) -> Symbol:
    """A size that equals no other."""
    return of_factor(Factor(f"?{next(_serial)}"), roots(depends_on))


def element(tensor: Any, index: int, depends_on: Iterable[Dim] = ()) -> Symbol:
    """The number that a tensor will hold at a flat index."""
    factor = Factor(f"?{next(_serial)}")
    factor.function, factor.arguments, factor.is_size = "element", (tensor, index), False
    return of_factor(factor, roots(depends_on))


def opaque(function: str, *arguments: Dim, is_size: bool = True) -> Symbol:
    """The result of a function that polynomials cannot express; equal for equal arguments."""
    name = f"{function}({', '.join(map(str, arguments))})"
    if len(name) > _LONGEST_NAME:
        name = "?" + hashlib.sha256(name.encode()).hexdigest()[:16]
    factor = Factor(name)
    factor.function, factor.arguments, factor.is_size = function, arguments, is_size
    return of_factor(factor, roots(arguments))


def from_sizes(dim: Dim) -> bool:
    """Whether it is computed from sizes alone."""
    return all(factor.is_size for factors in _terms(dim) for factor in factors)


def nonnegative(dim: Dim) -> bool:
    """True only if it is certain."""
    return from_sizes(dim) and all(coefficient >= 0 for coefficient in _terms(dim).values())


def minimum(a: Dim, b: Dim) -> Dim:
    if nonnegative(b - a) or nonnegative(a - b):
        return a if nonnegative(b - a) else b
    return opaque("min", *sorted((a, b), key=str), is_size=nonnegative(a) and nonnegative(b))


def maximum(a: Dim, b: Dim) -> Dim:
    if nonnegative(b - a) or nonnegative(a - b):
        return b if nonnegative(b - a) else a
    return opaque("max", *sorted((a, b), key=str), is_size=nonnegative(a) or nonnegative(b))


def evaluate(dim: Dim, sizes: dict[str, int | None]) -> int | None:
    """Its value when the named sizes are so; None if that is not enough to tell.

    It adds what it works out to `sizes`, since factors recur in the sizes of later layers.
    """
    if isinstance(dim, int):
        return dim
    total = 0
    for factors, coefficient in dim.terms:
        for factor in factors:
            if factor not in sizes and factor.function in _FUNCTIONS:
                arguments = [evaluate(argument, sizes) for argument in factor.arguments]
                function = _FUNCTIONS[factor.function]
                sizes[factor] = None if None in arguments else function(*arguments)
            if (value := sizes.get(factor)) is None:
                return None
            coefficient *= value
        total += coefficient
    return total


def roots(dims: Iterable[Dim]) -> frozenset[str]:
    return frozenset().union(*(dim.roots for dim in dims if isinstance(dim, Symbol)))


def is_static(shape: Iterable[Dim]) -> bool:
    return not any(isinstance(dim, Symbol) for dim in shape)


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def _terms(dim: Dim) -> _Terms:
    return dict(dim.terms) if isinstance(dim, Symbol) else {(): int(dim)}


def _polynomial(terms: _Terms, *operands: Dim) -> Dim:
    kept = tuple(sorted(item for item in terms.items() if item[1]))
    if not any(factors for factors, _ in kept):
        return terms.get((), 0)
    result = Symbol(kept, roots(operands))
    if len(kept) > _MOST_TERMS or any(len(factors) > _MOST_TERMS for factors, _ in kept):
        return opaque("same", result, is_size=nonnegative(result))
    return result


def _floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    if isinstance(divisor, int) and divisor > 0:
        # Whole multiples of the divisor come out, so that equal sizes get equal spellings.
        terms = _terms(dividend)
        whole = _polynomial({f: c // divisor for f, c in terms.items()}, dividend)
        rest = {f: c % divisor for f, c in terms.items()}
        common = math.gcd(divisor, *(c for f, c in rest.items() if f))
        remainder = _polynomial({f: c // common for f, c in rest.items()}, dividend)
        if isinstance(remainder, int):
            return whole
        return whole + opaque(
            "floordiv", remainder, divisor // common, is_size=nonnegative(remainder)
        )
    exact = _exact_quotient(dividend, divisor)
    is_size = nonnegative(dividend) and nonnegative(divisor)
    return opaque("floordiv", dividend, divisor, is_size=is_size) if exact is None else exact


def _exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """Long division; None if it leaves a remainder."""

    def leading(dim: Dim) -> tuple[tuple[Factor, ...], int]:
        return max(_terms(dim).items(), key=lambda item: (len(item[0]), item[0]))

    factors, coefficient = leading(divisor)
    quotient: Dim = 0
    for _ in range(_MOST_TERMS):
        if dividend == 0:
            return quotient
        top, top_coefficient = leading(dividend)
        if not coefficient or top_coefficient % coefficient or Counter(factors) - Counter(top):
            return None
        left = tuple(sorted((Counter(top) - Counter(factors)).elements()))
        step = _polynomial({left: top_coefficient // coefficient}, dividend)
        quotient, dividend = quotient + step, dividend - step * divisor
    return None
