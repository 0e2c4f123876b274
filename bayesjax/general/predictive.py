"""The distribution of a new row: the likelihood, averaged over θ by quadrature."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import FINITE, spoil
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.general import kernel
from bayesjax.laws import Discrete, Inverted, Law
from bayesjax.special import forward_differentiated, map_each


def averaged_likelihood(belief: Any, columns: dict[str, Array]) -> Law:
    """The predictive of a `ConjugatePrior`, given the new row's columns."""
    known = (
        jnp.stack(jnp.broadcast_arrays(*(columns[name] for name in belief.columns)), -1)
        if columns
        else None
    )
    return (_Counts if belief.discrete else _Reals).unchecked(belief=belief, known=known)


def likelihood_at(kind: Any, theta: Array, columns: dict[str, Array]) -> Any:
    """The distribution of x for one θ."""
    if kind.distribution is None:
        raise NotImplementedError(
            f"{kind.__name__} has no distribution(theta), so its predictive has only log_prob."
        )
    return kind.distribution(theta.reshape(kind.theta_shape), **columns)


class _Averaged(Law):
    belief: Any = field()
    known: Array | None = field(FINITE, event_ndim=1)

    @property
    def event_shape(self) -> Shape:
        return self.belief.data_shape

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.belief._predictive_bounds(**self._columns())

    @property
    @jit
    def mean(self) -> Array:
        return self._average(lambda law: law.mean) if self.belief.finite_moments else self._infinite

    @property
    @jit
    def variance(self) -> Array:
        if self.belief.finite_moments < 2:
            return self._infinite
        if self.event_shape:
            return self._average(lambda law: law.variance + law.mean**2) - self.mean**2
        return self._average(lambda law, mean: law.variance + (law.mean - mean) ** 2, self.mean)

    @property
    def _infinite(self) -> Array:
        return spoil(jnp.full(self.batch_shape + self.event_shape, jnp.inf), ~self.is_valid())

    def _columns(self) -> dict[str, Array]:
        values = () if self.known is None else jnp.unstack(self.known, axis=-1)
        return dict(zip(self.belief.columns, values, strict=True))

    def _average(self, function: Callable[..., Array], *arguments: Array) -> Array:
        """The mean over θ of `function(distribution, *arguments)`."""
        kind = type(self.belief)

        def one(eta: Any, columns: dict[str, Array], *arguments: Array) -> Any:
            def at(free: Array) -> Any:
                law = likelihood_at(kind, kernel.theta_at(kind, free), columns)
                values = jnp.ravel(jnp.asarray(function(law, *arguments), float))
                return values.sum(), values

            eta = jnp.stack(eta)
            return jnp.unstack(kernel.integral(kind, eta, at, kernel.peak_of(kind, eta)).means[1])

        each = forward_differentiated(
            lambda *scalars: map_each(one, *scalars, cost=4 * kernel.cost(kind))
        )
        scalars = (jnp.unstack(self.belief._eta, axis=-1), self._columns(), *arguments)
        shape = jnp.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(scalars)))
        parts = each(*jax.tree.map(lambda x: jnp.broadcast_to(x, shape), scalars))
        return jnp.stack(parts, -1).reshape(shape + self.event_shape)

    def _averaged_tail(self, value: Array, upper: Array) -> Array:
        if self.event_shape:
            raise NotImplementedError("A row of several values has no cdf here.")

        def tail(law: Any, value: Array, upper: Array) -> Array:
            if isinstance(law, Law):
                return law._tail(value, upper)
            return jnp.where(upper, 1 - law.cdf(value), law.cdf(value))

        return jnp.clip(self._average(tail, value, jnp.asarray(upper)), 0, 1)

    def _typical(self) -> Any:
        """The mean and variance of the likelihood at the peak."""
        kind, law = type(self.belief), self.expand(self.batch_shape)

        def moments(eta: Array, columns: dict[str, Array]) -> Any:
            at_peak = likelihood_at(
                kind, kernel.theta_at(kind, kernel.peak_of(kind, eta).point), columns
            )
            return jnp.asarray(at_peak.mean, float), jnp.asarray(at_peak.variance, float)

        return lax.stop_gradient(law.belief._each(moments, law._columns()))


class _Reals(_Averaged, Inverted):
    def _tail(self, value: Array, upper: Array) -> Array:
        shape = jnp.broadcast_shapes(self.batch_shape, value.shape)
        value, (low, high) = jnp.broadcast_to(value, shape), self.expand(shape).bounds
        inside, centre = (value > low) & (value < high), self._typical()[0]
        tail = self._averaged_tail(jnp.where(inside, value, jnp.broadcast_to(centre, shape)), upper)
        return jnp.where(inside, tail, (value <= low) == upper)

    def _centre_and_spread(self) -> tuple[Array, Array]:
        mean, variance = self._typical()
        return mean, jnp.sqrt(variance)


class _Counts(_Averaged, Discrete):
    def _count_tail(self, count: Array, upper: Array) -> Array:
        return self._averaged_tail(count, upper)

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        return self._typical()[0]

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        return function(*self._beside(argument))
