"""Sums over consecutive counts about the mean, doubled in number until they leave nothing out."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.tree_util import Partial

from bayesjax._core.arrays import is_known
from bayesjax._core.checks import pad_axes
from bayesjax._core.devices import any_set, fetched
from bayesjax._core.kernels import jit, jit_with
from bayesjax.conditioning.masses import masses_at
from bayesjax.conditioning.observed import bounds, eagerly, has_moments
from bayesjax.conditioning.rule import (
    MAX_VALUES,
    USE_MONTE_CARLO,
    Rule,
    require_room,
    right_aligned,
)
from bayesjax.special import fenced

FIXED_TERMS = 2**10
"""How many terms a traced sum starts with. A support no longer than this is listed whole."""

UNCOVERED = f"has more values than its sum covers. {USE_MONTE_CARLO}"

_TAIL = 1e-14
_LEAST_TOLERANCE = 1e-6
"""NumPyro's own probabilities are off by nearly this much."""

_FIRST_TERMS, _MAX_TERMS = 32, 2**22
_DEVIATIONS = 15
"""The width that a normal shape needs. An average starts there, as its terms are not kept."""

_VALUES_AT_ONCE, _RATIOS_AT_ONCE = 2**14, 32


class _Size(NamedTuple):
    """How many terms there are, and whether every window starts at the least value."""

    terms: int
    from_least: bool


def window_rule(counts: dist.Distribution, terms: int | None) -> Rule:
    """The values with their probabilities. `terms` overrides how many."""
    _, (points, weights), uncovered = _widened(_listed, counts, terms)
    return Rule(points, weights, {UNCOVERED: uncovered})


def window_average(
    function: Any, counts: dist.Distribution, terms: int | None
) -> tuple[Array, dict[str, Any]]:
    """E[function] and its faults, without holding every term. `function` is a pytree."""
    # A traced function must not hide from the host how many terms known counts need.
    first = function if is_known(function) else Partial(jnp.zeros_like)
    size, average, uncovered = _widened(
        functools.partial(_averaged, first), counts, terms, _DEVIATIONS
    )
    if first is not function:
        average, _ = _averaged(function, counts, size)
    return average, {UNCOVERED: uncovered}


def _widened(
    kernel: Callable[..., Any], counts: dist.Distribution, wanted: int | None, deviations: int = 0
) -> tuple[_Size, Any, Array]:
    low, high = bounds(counts)
    span = np.max(np.subtract(high, low), initial=0) + 1 if is_known(low, high) else math.inf
    fixed = wanted is not None or not is_known(counts)
    terms = wanted or (FIXED_TERMS if fixed or span <= FIXED_TERMS else _FIRST_TERMS)
    most = min(_MAX_TERMS, MAX_VALUES // max(1, math.prod(counts.batch_shape)), span)
    with eagerly(counts):
        worth_asking = is_known(counts) and terms < span
        reach, deviation = fetched(_extent(counts)) if worth_asking else (math.inf, 0)
        while not fixed and terms < min(deviations * deviation, most / 2):
            terms *= 2
        while True:
            size = _Size(int(min(terms, span)), bool(terms >= span or reach <= terms // 2))
            require_room(size.terms, counts.batch_shape)
            result, uncovered = kernel(counts, size)
            if fixed or terms >= most or not any_set(uncovered):
                return size, result, uncovered
            terms *= 2


class _Window:
    """Inside a kernel. What the batch shares keeps axes of length 1, so it is computed once."""

    def __init__(self, counts: dist.Distribution, size: _Size) -> None:
        self.counts, (self.terms, from_least) = counts, size
        ones = (1,) * len(counts.batch_shape)
        self.low, self.high = (
            jnp.broadcast_to(end * 1.0, jnp.broadcast_shapes(ones, jnp.shape(end)))
            for end in bounds(counts)
        )
        centre = jnp.nan_to_num(counts.mean, posinf=0) if has_moments(counts, 1) else self.low
        self.centre = jnp.broadcast_to(centre, counts.batch_shape)
        first = jnp.minimum(jnp.floor(self.centre) - self.terms // 2, self.high - self.terms + 1)
        self.first = lax.stop_gradient(self.low if from_least else jnp.maximum(first, self.low))

    def at(self, offsets: Array) -> tuple[Array, Array]:
        """These terms' values and probabilities, on a first axis."""
        values = self.first[None] + pad_axes(offsets, 1 + self.first.ndim)
        points = jnp.minimum(values, self.high[None]).astype(int)
        masses = jnp.where(values <= self.high[None], masses_at(self.counts, points), 0)
        return points, jnp.broadcast_to(masses, offsets.shape + self.counts.batch_shape)

    def sums(self, points: Array, masses: Array) -> tuple[Array, Array]:
        """Their shares of the total probability and of the variance."""
        return _summed(masses), _summed(masses * (points - self.centre[None]) ** 2)

    def is_uncovered(self, total: Array, spread: Array) -> Array:
        """Small edges do not rule out a second peak far away, but the `sums` would show one."""
        _, (below, above) = self.at(jnp.array([0, self.terms - 1]))
        last = self.first + self.terms - 1
        edges = jnp.where(self.first > self.low, below, 0) + jnp.where(last < self.high, above, 0)
        largest = jnp.maximum(abs(self.first), abs(last))
        rounding = 8 * jnp.finfo(total.dtype).eps * largest * jnp.log(2 + largest)
        tolerance = jnp.clip(rounding, _LEAST_TOLERANCE, 1e-3)
        covered = (edges * self.terms < _TAIL) & (abs(total - 1) < tolerance)
        if has_moments(self.counts, 2):
            variance = self.counts.variance
            covered &= ~(abs(spread / total - variance) > tolerance * (1 + variance))
        return ~covered


def _summed(terms: Array) -> Array:
    return terms[0] if len(terms) == 1 else fenced(terms).sum(0)


@jit
def _extent(counts: dist.Distribution) -> tuple[Array, Array]:
    """How far any mean lies from the least value, and the largest finite standard deviation."""
    window = _Window(counts, _Size(1, True))
    variance = jnp.nan_to_num(counts.variance if has_moments(counts, 2) else 0.0, posinf=0)
    return (window.centre - window.low).max(initial=0), jnp.sqrt(variance).max(initial=0)


@jit_with(static=(1,))
def _listed(counts: dist.Distribution, size: _Size) -> tuple[tuple[Array, Array], Array]:
    window = _Window(counts, size)
    points, masses = window.at(jnp.arange(size.terms))
    total, spread = window.sums(points, masses)
    return (points, masses / total[None]), window.is_uncovered(total, spread)


@jit_with(static=(2,))
def _averaged(function: Any, counts: dist.Distribution, size: _Size) -> tuple[Array, Array]:
    window = _Window(counts, size)
    step = math.gcd(size.terms, 1 << (_VALUES_AT_ONCE // max(1, window.centre.size)).bit_length())

    def sums_at_once(start: Array) -> tuple[Array, ...]:
        points, masses = window.at(start + jnp.arange(step))
        values = jax.vmap(function)(points)
        return *window.sums(points, masses), _summed(right_aligned(masses, values.ndim) * values)

    def sums_by_ratios(start: Array) -> tuple[Array, ...]:
        """Those in one loop, with each of a Poisson's probabilities found from the last."""
        points = window.at(start + jnp.arange(step))[0]
        values, inverses = jax.vmap(function)(points), 1 / (points + 1.0)
        masses, terms = window.at(start[None])[1], []
        for k in range(step):
            weighted = right_aligned(masses, values.ndim)[0] * values[k]
            terms.append((*window.sums(points[k, None], masses), weighted))
            masses *= inverses[k, None] * jnp.broadcast_to(counts.rate, masses.shape)
        return tuple(sum(rest, first) for first, *rest in zip(*terms, strict=True))

    by_ratios = type(counts) is dist.Poisson and size.from_least and step == 1
    step, sums = (
        (math.gcd(size.terms, _RATIOS_AT_ONCE), sums_by_ratios)
        if by_ratios
        else (step, sums_at_once)
    )

    def add(totals: Any, start: Array) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, totals, sums(start)), None

    starts = jnp.arange(0, size.terms, step)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(sums, starts[0]))
    (total, spread, weighted), _ = lax.scan(add, zeros, starts)
    return weighted / total, window.is_uncovered(total, spread)
