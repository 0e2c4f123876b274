"""Any belief as one NumPyro site, for those that NumPyro itself lacks."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints, transforms

from bayesjax._core.arrays import Data, Shape
from bayesjax.families import Dirichlet, HurdleBelief
from bayesjax.general import ConjugatePrior
from bayesjax.laws import Law


def constraint_of(bounds: Any, discrete: bool = False) -> constraints.Constraint:
    """NumPyro's name for the numbers between a law's bounds."""
    low, high = bounds
    open_below, open_above = (isinstance(end, float) and math.isinf(end) for end in (low, high))
    from_zero = isinstance(low, int | float) and low == 0
    if discrete and not open_above:
        return constraints.integer_interval(low, high)
    if discrete:
        counts = constraints.nonnegative_integer
        return counts if from_zero else constraints.integer_greater_than(low)
    if open_below:
        return constraints.real if open_above else constraints.less_than(high)
    if open_above:
        return constraints.nonnegative if from_zero else constraints.greater_than_eq(low)
    return constraints.interval(low, high)


def moved_inside(draws: Any, bounds: Any = (-math.inf, math.inf)) -> Any:
    """Inference needs a finite density, so a draw that rounds to an edge is moved off it."""

    def moved(values: Array) -> Array:
        info = jnp.finfo(values.dtype)
        low, high = (
            jnp.broadcast_to(jnp.clip(end, -(info.max**0.5), info.max**0.5), values.shape)
            for end in bounds
        )
        return jnp.clip(values, low + info.tiny, high - abs(high) * info.epsneg)

    return jax.tree.map(moved, draws)


def _pieces(belief: Any) -> list[tuple[Shape, constraints.Constraint]]:
    """The shape and the support of each run of values that one constraint covers."""
    plain, shapes = belief.unmixed, belief._value_shapes
    if isinstance(plain, HurdleBelief):
        return _pieces(plain.probability) + _pieces(plain.amount)
    if isinstance(plain, Dirichlet):
        return [(shapes[0], constraints.simplex)]
    if shapes == [()]:
        return [((), constraint_of(belief.bounds, belief.is_discrete))]
    if isinstance(plain, ConjugatePrior):
        return [((), constraint_of(ends)) for ends in np.asarray(plain.domain, float).tolist()]
    by_rank = constraints.positive, constraints.real_vector, constraints.positive_definite
    first = constraints.real if shapes[0] == () else by_rank[len(shapes[0])]
    return [(shapes[0], first), *((shape, by_rank[len(shape)]) for shape in shapes[1:])]


def _split(x: Array, shapes: list[Shape]) -> list[Array]:
    parts = jnp.split(x, np.cumsum([math.prod(shape) for shape in shapes])[:-1], -1)
    return [part.reshape(x.shape[:-1] + shape) for part, shape in zip(parts, shapes, strict=True)]


def _joined(parts: list[Array], shapes: list[Shape]) -> Array:
    flat = (
        x.reshape(*x.shape[: x.ndim - len(s)], math.prod(s))
        for x, s in zip(parts, shapes, strict=True)
    )
    return jnp.concatenate(list(flat), -1)


class _SideBySide(constraints.Constraint):
    """Several constraints, on consecutive runs of one flat axis."""

    event_dim = 1

    def __init__(self, shapes: tuple[Shape, ...], parts: tuple[Any, ...]) -> None:
        self.shapes, self.parts = shapes, parts

    def __call__(self, x: Any) -> Any:
        return jnp.stack(
            [part(own) for part, own in zip(self.parts, _split(x, list(self.shapes)), strict=True)]
        ).all(0)

    def feasible_like(self, prototype: Any) -> Array:
        transform = _Concatenated(self)
        return transform(jnp.zeros(transform.inverse_shape(jnp.shape(prototype))))

    def tree_flatten(self) -> Any:
        return (self.parts,), (("parts",), {"shapes": self.shapes})


class _Concatenated(transforms.Transform):
    domain = constraints.real_vector

    def __init__(self, constraint: _SideBySide) -> None:
        self.constraint = constraint

    @property
    def codomain(self) -> _SideBySide:
        return self.constraint

    def _maps(self) -> tuple[list[Any], list[Shape], list[Shape]]:
        maps = list(map(transforms.biject_to, self.codomain.parts))
        shapes = list(self.codomain.shapes)
        return (
            maps,
            [
                m.inverse_shape(shape) if shape else ()
                for m, shape in zip(maps, shapes, strict=True)
            ],
            shapes,
        )

    def __call__(self, x: Any) -> Array:
        maps, free, shapes = self._maps()
        return _joined([m(part) for m, part in zip(maps, _split(x, free), strict=True)], shapes)

    def _inverse(self, y: Any) -> Array:
        maps, free, shapes = self._maps()
        return _joined([m.inv(part) for m, part in zip(maps, _split(y, shapes), strict=True)], free)

    def log_abs_det_jacobian(self, x: Any, y: Any, intermediates: Any = None) -> Array:
        maps, free, shapes = self._maps()
        parts = zip(maps, _split(x, free), _split(y, shapes), strict=True)
        return sum((m.log_abs_det_jacobian(a, b) for m, a, b in parts), jnp.zeros(()))

    def forward_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], sum(map(math.prod, self._maps()[2])))

    def inverse_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], sum(map(math.prod, self._maps()[1])))

    def tree_flatten(self) -> Any:
        return (self.constraint,), (("constraint",), {})


transforms.biject_to.register(_SideBySide, _Concatenated)


class Belief(dist.Distribution):
    """A belief about a pair has both parts side by side on a last axis, each flattened."""

    pytree_data_fields = ("belief",)

    def __init__(self, belief: Any) -> None:
        self.belief, shapes = belief, belief._value_shapes
        event = shapes[0] if len(shapes) == 1 else (sum(map(math.prod, shapes)),)
        super().__init__(belief.batch_shape, event)

    @property
    def support(self) -> constraints.Constraint:
        shapes, parts = zip(*_pieces(self.belief), strict=True)
        return parts[0] if shapes == (self.event_shape,) else _SideBySide(shapes, parts)

    @property
    def has_rsample(self) -> bool:
        return not self.is_discrete

    def _flat(self, value: Any) -> Array:
        parts = jax.tree.leaves(value)
        return parts[0] if len(parts) == 1 else _joined(parts, self.belief._value_shapes)

    def _parted(self, value: Data) -> Any:
        if len(self.belief._value_shapes) == 1:
            return value
        structure = jax.tree.structure(jax.eval_shape(lambda belief: belief.mean, self.belief))
        return jax.tree.unflatten(structure, _split(jnp.asarray(value), self.belief._value_shapes))

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        draws = self.belief.sample(key, sample_shape)
        if self.is_discrete:
            return draws.astype(int)
        if isinstance(self.belief.unmixed, HurdleBelief):
            return self._flat([moved_inside(draws.probability, (0, 1)), moved_inside(draws.amount)])
        return self._flat(moved_inside(draws, self.belief.bounds))

    def log_prob(self, value: Data) -> Array:
        return self.belief.log_prob(self._parted(value))

    def cdf(self, value: Data) -> Array:
        return self._scalar.cdf(value)

    def icdf(self, q: Data) -> Array:
        return self._scalar.quantile(q)

    def entropy(self) -> Array:
        return self.belief.entropy()

    @property
    def mean(self) -> Array:
        return self._flat(self.belief.mean)

    @property
    def variance(self) -> Array:
        return self._flat(self.belief.variance)

    @property
    def _scalar(self) -> Law:
        if self.event_shape:
            raise NotImplementedError(
                "Only a belief about one number has a cdf here. Use the belief's own."
            )
        return self.belief
