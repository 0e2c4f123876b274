"""The tails of each entry of θ, as integrals over the part of the domain beyond a cut."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from bayesjax._core import charts
from bayesjax._core.checks import FINITE, NON_NEGATIVE
from bayesjax._core.pytree import field
from bayesjax.general import kernel
from bayesjax.laws import Inverted, shortest_interval
from bayesjax.special import forward_differentiated, map_each
from bayesjax.special.lattice import integrate_peak
from bayesjax.special.peaks import find_peak

_NEGLIGIBLE = -800.0
"""A log probability that underflows."""


class Marginal(Inverted):
    """One entry of θ under a `ConjugatePrior`.

    Attributes:
        entry: which entry, 0 or 1.
        centre: the peak of the density of the free numbers.
        deviation: the spread of that entry's free number.
    """

    belief: Any = field()
    entry: Array = field(NON_NEGATIVE)
    omega: Array = field(FINITE)
    centre: Array = field(FINITE, event_ndim=1)
    deviation: Array = field(FINITE)

    @classmethod
    def of(cls, belief: Any) -> Self:
        """Every entry, on a last batch axis if θ is a vector."""
        kind, shape = type(belief), belief.batch_shape + belief.event_shape
        kernel.require_quadrature(kind)
        peak = belief._each(lambda eta: kernel.peak_of(kind, eta))
        deviation = jnp.sqrt(peak.spread.diagonal(0, -2, -1)).reshape(shape)
        omega, centre = belief.log_normalizer(), peak.point
        if belief.event_shape:
            belief, omega = belief.reshape((*belief.batch_shape, 1)), omega[..., None]
            centre = centre[..., None, :]
        entry = jnp.arange(math.prod(kind.theta_shape), dtype=float).reshape(kind.theta_shape)
        return cls.unchecked(
            belief=belief, entry=entry, omega=omega, centre=centre, deviation=deviation
        ).expand(shape)

    def _own(self, choices: list[Any]) -> Any:
        """The choice that belongs to each element's entry."""
        if len(choices) == 1:
            return choices[0]
        return jnp.where(*jnp.broadcast_arrays(self.entry == 0, *choices))

    @property
    def _own_centre(self) -> Array:
        return self._own(list(jnp.unstack(self.centre, axis=-1)))

    @property
    def bounds(self) -> tuple[Any, Any]:
        low, high = zip(*kernel.intervals(self.belief), strict=True)
        return tuple(
            ends[0] if len(set(ends)) == 1 else self._own(list(ends)) for ends in (low, high)
        )

    @property
    def _search_chart(self) -> charts.Chart:
        ends = kernel.intervals(self.belief)
        own = [charts.between(*pair) for pair in ends]

        def free(value: Array) -> Array:
            # Each chart sees only its own entry's values, or its gradient could be NaN.
            return self._own(
                [
                    chart.free(
                        self._own(
                            [
                                value if i == j else chart.bound(jnp.zeros(()))
                                for j in range(len(own))
                            ]
                        )
                    )
                    for i, chart in enumerate(own)
                ]
            )

        if not np.isfinite(ends).any():
            return charts.LINE
        return charts.Chart(free, lambda x: self._own([chart.bound(x) for chart in own]))

    def _centre_and_spread(self) -> tuple[Array, Array]:
        return jax.jvp(self._search_chart.bound, (self._own_centre,), (self.deviation,))

    def _tail(self, value: Array, upper: Array) -> Array:
        law, value = self._beside(value)
        low, high = law.bounds
        inside = (value > low) & (value < high)
        cut = law._search_chart.free(
            jnp.where(inside, value, lax.stop_gradient(law)._centre_and_spread()[0])
        )
        placing = lax.stop_gradient((law.entry, jnp.unstack(law.centre, axis=-1), law.deviation))

        @forward_differentiated
        def beyond(*scalars: Any) -> Array:
            return map_each(
                lambda *s: _beyond(type(law.belief), *s), *scalars, cost=kernel.cost(law.belief)
            )

        outer = beyond(jnp.unstack(law.belief._eta, axis=-1), law.omega, cut, *placing)
        tail = jnp.where((cut > law._own_centre) == upper, outer, 1 - outer)
        return jnp.where(inside, tail, (value <= low) == upper)

    def _hdi(self, mass: Array) -> tuple[Array, Array]:
        return shortest_interval(*self._beside(mass), depth=0.025)

    @property
    def _hdi_rule(self) -> tuple[bool, float]:
        return True, 0.0

    def _log_density_beyond(self, p: Array, upper: Array) -> Array:
        value = self._value_beyond(p, upper)
        return jnp.log(
            abs(jax.jvp(lambda x: self._tail(x, upper), (value,), (jnp.ones_like(value),))[1])
        )


def _beyond(
    kind: Any, eta: Any, omega: Array, cut: Array, entry: Array, centre: Any, deviation: Array
) -> Array:
    """The probability on the side of `cut` away from the peak."""
    eta, centre = jnp.stack(eta), jnp.stack(centre)
    own = jnp.arange(len(centre)) == entry
    score = lax.stop_gradient((cut - centre.sum(where=own)) / deviation)
    unit = jnp.where(score > 0, deviation, -deviation) / (1 + abs(score))

    def point(cut: Array, free: Array) -> Array:
        # The distance from the cut falls exponentially toward it, and grows linearly away.
        return jnp.where(own, cut + unit * jax.nn.softplus(free), free)

    def log_density(eta: Array, cut: Array, free: Array) -> Array:
        stretch = jnp.log(abs(unit)) + jax.nn.log_sigmoid(free.sum(where=own))
        return kernel.log_density(kind, eta)(point(cut, free)) + stretch

    density = Partial(log_density, eta, cut)
    peak = find_peak(lax.stop_gradient(density), jnp.where(own, 0, centre), rough=True)
    matters = peak.value - omega > _NEGLIGIBLE
    noise = kernel.noise_at(kind, eta, point(cut, peak.point))
    found = integrate_peak(
        density,
        peak._replace(found=peak.found & matters),
        lambda _: jnp.ones(()),
        noise,
        kernel.outer(kind),
    )
    return jnp.where(
        matters | jnp.isnan(omega), jnp.minimum(jnp.exp(found.log_total - omega), 1), 0.0
    )
