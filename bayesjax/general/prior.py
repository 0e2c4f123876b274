"""The conjugate prior of any exponential family."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.charts import Chart
from bayesjax._core.checks import FINITE, POSITIVE, checked, demanded, pad_axes, spoil
from bayesjax._core.kernels import jit, jit_with
from bayesjax._core.pytree import field
from bayesjax.families import Family
from bayesjax.families.base import typical_size
from bayesjax.general import kernel
from bayesjax.general.marginal import Marginal
from bayesjax.laws import keeping_rank
from bayesjax.special import map_batch, never_differentiated

type Increment = tuple[Array, Array]
"""(count, Σ φ(x) as a vector), for the likelihood exp(θ · Σφ − count · Φ(θ))."""


class ConjugatePrior(Family):
    """p(θ) = exp(λ₀·λ·θ − λ₀·Φ(θ) − Ω(λ₀, λ)), for data with p(x) = ν(x)·exp(θ·φ(x) − Φ(θ)).

    A subclass describes the data with static methods, each written for one x or one θ. An instance
    is a batch of beliefs about the canonical parameter θ, for an `ExponentialFamilyModel`.

    Attributes:
        strength: λ₀, the number of rows that the belief is worth.
        moments: λ, the mean of φ over those rows.
        features: φ(x), in the shape of θ. Required.
        log_partition: Φ(θ). Required.
        log_base: log ν(x); 0 by default.
        omega: Ω(strength, moments). Without it, θ has one or two entries and Ω is a quadrature.
        distribution: from θ to the distribution of x, of this library or NumPyro's. Only the
            predictive's draws, moments and tails need it.
        domain: the (low, high) of a scalar θ, or a list of them for a vector.
        start: a θ at which Φ is finite, if the domain holds others.
        support: the (low, high) of x. A row whose φ or log ν is not finite is refused too.
        discrete: whether x is a whole number.
        data_shape: the shape of one x.
        finite_moments: 1 if the predictive's variance is infinite, and 0 if its mean is too. A
            quadrature cannot tell, as the cause may lie where θ is very improbable.
        columns: the (low, high) of each known quantity that `features`, `log_base` and
            `distribution` take by name.

    Examples:
        >>> import bayesjax as bj
        >>> class Poisson(ConjugatePrior):
        ...     support, discrete = (0, math.inf), True
        ...     features = staticmethod(lambda x: x)
        ...     log_base = staticmethod(lambda x: -jax.lax.lgamma(x + 1))
        ...     log_partition = staticmethod(jnp.exp)
        >>> bj.ExponentialFamilyModel(Poisson(1.0, 2.0)).condition([3, 7], axis=0).belief
        Poisson(strength=3, moments=4)
    """

    strength: Array = field(POSITIVE)
    moments: Array = field(FINITE)

    features: ClassVar[Callable[..., Any]]
    log_partition: ClassVar[Callable[..., Any]]
    log_base: ClassVar[Callable[..., Any] | None] = None
    omega: ClassVar[Callable[..., Any] | None] = None
    distribution: ClassVar[Callable[..., Any] | None] = None
    domain: ClassVar[Any] = (-math.inf, math.inf)
    start: ClassVar[Any] = None
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    discrete: ClassVar[bool] = False
    data_shape: ClassVar[Shape] = ()
    columns: ClassVar[dict[str, tuple[float, float]]] = {}
    finite_moments: ClassVar[int] = 2
    theta_shape: ClassVar[Shape] = ()

    def __init_subclass__(cls) -> None:
        domain = np.asarray(cls.domain, float)
        if (
            domain.ndim not in (1, 2)
            or domain.shape[-1] != 2
            or not (domain[..., 0] < domain[..., 1]).all()
        ):
            raise ValueError(f"domain must be (low, high) or a list of them, not {cls.domain!r}.")
        cls.theta_shape = domain.shape[:-1]
        cls.moments = field(FINITE, event_ndim=len(cls.theta_shape))
        super().__init_subclass__()

    def __init__(self, strength: Data, moments: Data) -> None:
        self._require_complete()
        self._assign(strength=strength, moments=self._checked_point("moments", moments))
        moments = demanded(
            self._is_proper(),
            "moments",
            self.moments,
            "a mean of the features that data can have",
            "This λ is improper: its density has no finite integral.",
        )
        self.__dict__.update(moments=moments)

    @classmethod
    def from_mode(cls, theta: Data, strength: Data) -> Self:
        """The belief whose most probable θ is this one, and that is worth `strength` rows."""
        return cls(strength, cls.moment_map(theta))

    @classmethod
    def moment_map(cls, theta: Data) -> Array:
        """∇Φ(θ), which is the mean of φ(x)."""
        return _at_points(cls, jax.grad, cls._checked_theta(theta)).reshape(np.shape(theta))

    @classmethod
    def fisher_information(cls, theta: Data) -> Array:
        """∇²Φ(θ), which is the covariance of φ(x)."""
        matrix = _at_points(cls, jax.hessian, cls._checked_theta(theta))
        return matrix.reshape(np.shape(theta) + cls.theta_shape)

    @classmethod
    def matching_parameter(cls, moments: Data) -> Array:
        """The θ whose `moment_map` is `moments`; NaN if there is none."""
        return _matching(cls, cls._checked_point("moments", moments))

    @property
    def event_shape(self) -> Shape:
        return self.theta_shape

    @property
    def bounds(self) -> Any:
        return super().bounds if self.theta_shape else tuple(*kernel.intervals(self))

    @property
    @jit
    def mean(self) -> Array:
        return self._each(lambda eta: jax.jacfwd(self._omega)(eta)[:-1].reshape(self.theta_shape))

    @property
    @jit
    def covariance(self) -> Array:
        """The covariance of θ, from the second derivatives of Ω."""
        return self._each(
            lambda eta: jax.hessian(self._omega)(eta)[:-1, :-1].reshape(2 * self.theta_shape)
        )

    @property
    def variance(self) -> Array:
        return self.covariance.diagonal(0, -2, -1) if self.theta_shape else self.covariance

    @property
    def mode(self) -> Array:
        return _matching(type(self), self.moments)

    @jit
    def entropy(self) -> Array:
        return self._each(lambda eta: jnp.subtract(*jax.jvp(self._omega, (eta,), (eta,))))

    @jit
    def log_normalizer(self) -> Array:
        return self._each(self._omega)

    def chart(self, name: str) -> Chart | None:
        """λ is searched through the peak of the density, so that it stays proper."""
        if name != "moments":
            return super().chart(name)
        kind = type(self)

        def moments_at(free: Array) -> Array:
            slopes = jax.grad(
                lambda x: (
                    kernel.log_partition(kind, kernel.theta_at(kind, x))
                    - kernel.log_jacobian(kind, x) / self.strength
                )
            )(free)
            stretch = jax.grad(lambda x: kernel.theta_at(kind, x).sum())(free)
            return (slopes / stretch).reshape(self.theta_shape)

        return Chart(
            lambda moments: (
                kernel.peak_of(kind, self._replace(moments=moments)._eta, rough=False).point
            ),
            moments_at,
            lambda _: np.isfinite(kernel.intervals(kind)).sum(1) > 0,
        )

    @classmethod
    def _predictive_bounds(cls, *args: Any, **columns: Any) -> tuple[Any, Any]:
        return cls.support

    @classmethod
    def _require_complete(cls) -> None:
        for name in ("features", "log_partition"):
            if not hasattr(cls, name):
                raise TypeError(
                    f"{cls.__name__} must be a subclass of ConjugatePrior that defines {name}."
                )
        if cls.omega is None and math.prod(cls.theta_shape) > 2:
            raise TypeError(
                f"{cls.__name__} must define omega: quadrature covers a θ of one or two "
                f"dimensions, but its domain has {cls.theta_shape[0]}."
            )

    @classmethod
    def _checked_point(cls, name: str, value: Data) -> Array:
        point = checked(name, value, FINITE)
        if point.shape[point.ndim - len(cls.theta_shape) :] != cls.theta_shape:
            raise ValueError(f"{name} must end in shape {cls.theta_shape}, not {point.shape}.")
        return point

    @classmethod
    def _checked_theta(cls, theta: Data) -> Array:
        theta = cls._checked_point("theta", theta)
        return demanded(cls._contains(theta), "theta", theta, f"inside the domain {cls.domain}")

    @classmethod
    def _contains(cls, theta: Array) -> Array:
        low, high = (jnp.broadcast_to(end, theta.shape) for end in np.asarray(cls.domain, float).T)
        return ((theta > low) & (theta < high)).all(tuple(range(-len(cls.theta_shape), 0)))

    @property
    def _vector(self) -> Array:
        return self.moments if self.theta_shape else self.moments[..., None]

    @property
    def _eta(self) -> Array:
        return self.strength[..., None] * jnp.insert(self._vector, self._vector.shape[-1], 1, -1)

    def _each(self, function: Callable[..., Any], *others: Array) -> Any:
        """`function(η, …)` for each element of the batch."""
        return map_batch(
            jax.vmap(function), len(self.batch_shape), self._eta, *others, cost=kernel.cost(self)
        )

    @classmethod
    def _omega(cls, eta: Array) -> Array:
        if cls.omega is None:
            return kernel.log_integrals(cls, eta)[0]
        return cls.omega(eta[-1], (eta[:-1] / eta[-1]).reshape(cls.theta_shape))

    @jit
    def _is_proper(self) -> Array:
        return self._each(lambda eta: kernel.peak_of(type(self), eta, rough=False).found)

    def _marginals(self) -> Marginal:
        return Marginal.of(self)

    def _log_prob(self, value: Array) -> Array:
        return self._log_prob_in(self.batch_shape, value)

    def _log_prob_in(self, shape: Shape, value: Array) -> Array:
        inside = self._contains(value)
        harmless = kernel.theta_at(type(self), jnp.zeros(math.prod(self.theta_shape)))
        theta = value.reshape(*shape, len(harmless))
        theta = jnp.where(inside[..., None], theta, jnp.broadcast_to(harmless, theta.shape))
        terms = jnp.append(
            theta, -_at_points(type(self), _itself, theta.reshape(value.shape))[..., None], -1
        )
        density = (self.expand(shape)._eta * terms).sum(-1) - jnp.broadcast_to(
            self.log_normalizer(), shape
        )
        outside = jnp.where(jnp.isnan(value).reshape(theta.shape).any(-1), jnp.nan, -jnp.inf)
        return jnp.where(inside & ~jnp.isnan(terms[..., -1]), density, outside)

    def _sample(self, key: Array) -> Array:
        return self._sample_many("_sample", key, ())

    def _sample_many(self, method: str, key: Array, sample_shape: Shape) -> Array:
        batch, count = self.batch_shape, math.prod(sample_shape)
        keys = jax.random.key_data(jax.random.split(key, (*batch, count)))
        source = (
            never_differentiated(self, "Draws of a vector θ have no derivative.")
            if self.theta_shape
            else lax.stop_gradient(self)
        )
        each = map_batch(
            jax.vmap(
                lambda eta, keys: kernel.draws(
                    type(self), eta, jax.random.wrap_key_data(keys, impl=jax.random.key_impl(key))
                )
            ),
            len(batch),
            source._eta,
            keys,
            cost=kernel.cost(self) * max(1, count),
        )
        draws = jnp.moveaxis(each, -2, 0).reshape(sample_shape + batch + self.theta_shape)
        return (
            draws
            if self.theta_shape
            else keeping_rank(self._marginals().expand(draws.shape), draws)
        )

    def _kl_divergence(self, other: Self) -> Array:
        def divergence(own: Array, others: Array) -> Array:
            omega, slope = jax.jvp(self._omega, (own,), (others - own,))
            return self._omega(others) - omega - slope

        return self._each(divergence, other._eta)

    def absorb(self, increment: Increment) -> Self:
        count, sums = increment
        strength = self.strength + count
        weights = (pad_axes(part / strength, sums.ndim) for part in (self.strength, 1.0))
        moments = next(weights) * self._vector + next(weights) * sums
        return self.unchecked(
            strength=strength, moments=moments.reshape(count.shape + self.theta_shape)
        )

    def log_normalizer_change(self, increment: Increment) -> Array:
        (count, sums), after = increment, self.absorb(increment)
        if self.omega is None:
            undo = -jnp.append(sums, count[..., None], -1)
            omega, back, slight = after._each(
                lambda *etas: kernel.log_integrals(type(self), *etas), undo
            )
            change = jnp.where(slight, -back, omega - self.log_normalizer())
        else:
            change = after.log_normalizer() - self.log_normalizer()
        return spoil(jnp.where(count == 0, 0.0, change), jnp.isnan(change))

    def peak(self, increment: Increment) -> Array:
        count, sums = increment
        return _matching(
            type(self), (sums / count[..., None]).reshape(count.shape + self.theta_shape)
        )

    def starting_points(self, increment: Increment) -> Self:
        # A trace of this belief keeps the pooled moments proper when the data are all extreme.
        pooled = self._replace(strength=jnp.array(0.01)).absorb(
            jax.tree.map(lambda part: part.sum(0), increment)
        )
        typical = typical_size(increment[0])
        return pooled.expand(3)._replace(strength=jnp.array([1, 2 * typical, 100 * typical]))

    def data_size(self, increment: Increment) -> Array:
        return increment[0]

    def cancelling(self, groups: Array, size: Array) -> Array:
        return 64 * (groups * (1 + self.strength) + size) * (1 + abs(self.moments).sum())


def _itself(function: Any) -> Any:
    return function


def _over_points(kind: Any, function: Callable[[Array], Array], points: Array) -> Array:
    batch = points.shape[: points.ndim - len(kind.theta_shape)]
    return map_batch(
        jax.vmap(function), len(batch), points.reshape(*batch, math.prod(kind.theta_shape)), cost=16
    )


@jit_with(static=(0, 1))
def _at_points(kind: Any, derivative: Callable[..., Any], theta: Array) -> Array:
    return _over_points(kind, derivative(functools.partial(kernel.log_partition, kind)), theta)


@jit_with(static=(0,))
def _matching(kind: Any, moments: Array) -> Array:
    return _over_points(kind, functools.partial(kernel.matching_parameter, kind), moments).reshape(
        moments.shape
    )
