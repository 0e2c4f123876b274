"""The unnormalised density exp(η · t) of a conjugate prior, and its integrals.

Here η = (λ₀·λ, λ₀) and t = (θ, −Φ(θ)). Each function is for one belief, and works on free numbers
that the domain's charts map to θ. `kind` is the subclass of `ConjugatePrior`.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from bayesjax._core import charts
from bayesjax._core.checks import REAL
from bayesjax._core.precision import full_products
from bayesjax.special.lattice import SIDE, Integral, draw_from_peak, integrate_peak
from bayesjax.special.peaks import Peak, find_peak

_WEAK_TILT = 0.01


def intervals(kind: Any) -> list[list[float]]:
    """The (low, high) of each entry of θ."""
    return np.reshape(np.asarray(kind.domain, float), (-1, 2)).tolist()


def cost(kind: Any) -> int:
    """How many values one belief works on at once."""
    return 4 * SIDE ** min(2, len(intervals(kind)))


def outer(kind: Any) -> int:
    """The first entry with a bound, which is likely to be a scale."""
    return int(np.isfinite(intervals(kind)).any(1).argmax())


def theta_at(kind: Any, free: Array) -> Array:
    """θ as a vector."""
    return jnp.stack(
        [charts.between(*ends).bound(x) for ends, x in zip(intervals(kind), free, strict=True)]
    )


def free_of(kind: Any, theta: Array) -> Array:
    return jnp.stack(
        [charts.between(*ends).free(x) for ends, x in zip(intervals(kind), theta, strict=True)]
    )


def log_partition(kind: Any, theta: Array) -> Array:
    return jnp.asarray(kind.log_partition(theta.reshape(kind.theta_shape)), float).reshape(())


def log_jacobian(kind: Any, free: Array) -> Array:
    total = jnp.zeros(())
    for (low, high), x in zip(intervals(kind), free, strict=True):
        if np.isfinite([low, high]).all():
            total += np.log(high - low) - 2 * jnp.logaddexp(x / 2, -x / 2)
        elif np.isfinite([low, high]).any():
            total += x if np.isfinite(low) else -x
    return total


def terms(kind: Any, free: Array) -> Array:
    """t."""
    theta = theta_at(kind, free)
    return jnp.append(theta, -log_partition(kind, theta))


def _dot(left: Array, right: Array) -> Array:
    """Entry by entry, as XLA does not vectorise a batch of short sums."""
    return sum((left[i] * right[i] for i in range(len(left))), jnp.zeros(()))


def log_density(kind: Any, eta: Array) -> Partial:
    """The unnormalised log density of the free numbers."""
    return Partial(lambda eta, free: _dot(eta, terms(kind, free)) + log_jacobian(kind, free), eta)


def _start(kind: Any) -> Array:
    if kind.start is None:
        return jnp.zeros(len(intervals(kind)))
    return free_of(kind, jnp.ravel(jnp.asarray(kind.start, float)))


def peak_of(kind: Any, eta: Array, rough: bool = True) -> Peak:
    """The peak of `log_density`. Unless `rough`, it is found only if the belief is proper."""
    return find_peak(log_density(kind, lax.stop_gradient(eta)), _start(kind), rough)


def matching_parameter(kind: Any, moments: Array) -> Array:
    """The θ with ∇Φ(θ) = moments, or the end of the domain that comes nearest; else NaN."""

    def gain(moments: Array, theta: Array) -> Array:
        return moments @ theta - log_partition(kind, theta)

    fixed = lax.stop_gradient(moments)
    peak = find_peak(lambda free: gain(fixed, theta_at(kind, free)), _start(kind))
    theta, ends = theta_at(kind, peak.point), np.array(intervals(kind))
    root = lax.custom_root(
        lambda theta: jax.grad(gain, 1)(moments, theta),
        theta,
        lambda _, theta: theta,
        lambda linear, y: jnp.linalg.solve(jax.jacfwd(linear)(y), y),
    )
    # On the edge of what data can have, rounding alone may place a peak somewhere.
    eps = jnp.finfo(theta.dtype).eps
    stretch = jax.grad(lambda x: theta_at(kind, x).sum())(peak.point)
    drift = abs(peak.spread) @ (eps * abs(fixed * stretch))
    found = peak.found & ((drift < 1e-4 * (1 + abs(peak.point))) & REAL.contains(theta)).all()
    near = abs(theta[:, None] - ends) < jnp.finfo(theta.dtype).eps ** 0.75
    on_edge = jnp.where(near[:, 0], ends[:, 0], jnp.where(near[:, 1], ends[:, 1], theta))
    return jnp.where(found, root, jnp.where(near.any() & (len(ends) == 1), on_edge, jnp.nan))


def noise_at(kind: Any, eta: Array, free: Array) -> Array:
    """The rounding error in the log density."""
    return 4 * jnp.finfo(eta.dtype).eps * abs(eta * terms(kind, free)).sum()


def require_quadrature(kind: Any) -> None:
    if len(intervals(kind)) > 2:
        raise NotImplementedError(
            "Tails and draws need quadrature, which covers a θ of one or two dimensions, but that "
            f"of {kind.__name__} has {len(intervals(kind))}."
        )


def integral(kind: Any, eta: Array, function: Callable[[Array], Any], peak: Peak) -> Integral:
    """Ω, and the mean of a function of the free numbers."""
    require_quadrature(kind)
    return integrate_peak(
        log_density(kind, eta), peak, function, noise_at(kind, eta, peak.point), outer(kind)
    )


def draws(kind: Any, eta: Array, keys: Array) -> Array:
    """One θ for each key."""
    peak = peak_of(kind, eta)
    whole = integral(kind, eta, lambda _: jnp.ones(()), peak)

    def draw(key: Array) -> Array:
        return theta_at(kind, draw_from_peak(key, log_density(kind, eta), peak, whole, outer(kind)))

    return lax.map(draw, keys, batch_size=max(1, 2**15 // cost(kind)))


def log_integrals(kind: Any, eta: Array, *tilts: Array) -> tuple[Array, ...]:
    """Ω(η), then each Ω(η + tilt) − Ω(η) on the same nodes, and whether those nodes suit that.

    They suit a slight tilt, and the rounding error that a strong belief has at each then cancels.
    """
    (origin, log_unit, slight), (sums,) = _moments(kind, 0, eta, tilts)
    omega = (eta - lax.stop_gradient(eta)) @ origin + log_unit + jnp.log(sums[0])
    changes = (tilt @ origin + jnp.log(sums[i] / sums[0]) for i, tilt in enumerate(tilts, 1))
    return omega, *changes, slight > 0


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _moments(kind: Any, order: int, eta: Array, tilts: tuple[Array, ...]) -> Any:
    """Constants, and the integrals of 1, t, t·tᵀ, … about the peak, plain and then with each tilt.

    The derivative of each integral is the next, so every order is exact and one pass gives all.
    """
    peak = peak_of(kind, eta)
    origin = terms(kind, peak.point)

    def powers(free: Array) -> Any:
        deviation = terms(kind, free) - origin
        exponents = [_dot(tilt, deviation) for tilt in tilts]
        products = [jnp.stack([1.0, *(jnp.exp(jnp.minimum(x, 40)) for x in exponents)])]
        for _ in range(order):
            products.append(jnp.tensordot(products[-1], deviation, 0))
        return jnp.ones(()), sum((x**2 for x in exponents), jnp.zeros(())), products

    found = integral(kind, eta, powers, peak)
    _, tilt_square, products = found.means
    # This is 1. Inside a scan, JAX takes second derivatives of it and not of the rule below.
    log_unit = lax.stop_gradient(found.log_total)
    one = jnp.exp(found.log_total - log_unit - (eta - lax.stop_gradient(eta)) @ origin)
    return (origin, log_unit, (tilt_square < _WEAK_TILT) * 1.0), [one * part for part in products]


@_moments.defjvp
@full_products()
def _(kind: Any, order: int, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> Any:
    constants, products = _moments(kind, order + 1, *primals)
    steps = jnp.stack([tangents[0], *(tangents[0] + tilt for tilt in tangents[1])])
    slopes = [jnp.einsum("s...k,sk->s...", higher, steps) for higher in products[1:]]
    return (constants, products[:-1]), (jax.tree.map(jnp.zeros_like, constants), slopes)
