"""Dimensions that are unknown until run time.

A `Symbol` is a polynomial in named unknowns, so `batch * 12 * length // batch` is `12 * length`.
Equal symbols have equal values at run time; unequal ones may or may not.
"""

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

_Terms: TypeAlias = dict[tuple[str, ...], int]  # sorted factors -> coefficient
_LONGEST_NAME = 80
_MOST_TERMS = 16
_serial = itertools.count()


@dataclass(frozen=True)
class Symbol:
    terms: tuple[tuple[tuple[str, ...], int], ...]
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
        def term(factors: tuple[str, ...], coefficient: int) -> str:
            return "*".join(
                factors if coefficient == 1 and factors else (str(coefficient), *factors)
            )

        return "+".join(term(*item) for item in reversed(self.terms)).replace("+-", "-")


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]


def symbol(name: str) -> Symbol:
    """The unknown called `name`. Every use of one name stands for the same size."""
    return Symbol((((name,), 1),), frozenset([name]))


def unknown(*depends_on: Dim) -> Symbol:
    """A size that equals no other."""
    return Symbol((((f"?{next(_serial)}",), 1),), roots(depends_on))


def opaque(function: str, *arguments: Dim) -> Symbol:
    """The result of a function that polynomials cannot express; equal for equal arguments."""
    name = f"{function}({', '.join(map(str, arguments))})"
    if len(name) > _LONGEST_NAME:
        name = "?" + hashlib.sha256(name.encode()).hexdigest()[:16]
    return Symbol((((name,), 1),), roots(arguments))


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
        return opaque("", result)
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
        return whole + opaque("floordiv", remainder, divisor // common)
    exact = _exact_quotient(dividend, divisor)
    return opaque("floordiv", dividend, divisor) if exact is None else exact


def _exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """Long division; None if it leaves a remainder."""

    def leading(dim: Dim) -> tuple[tuple[str, ...], int]:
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
