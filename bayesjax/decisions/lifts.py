"""How much better one arm is than another."""

import abc
import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core import charts
from bayesjax._core.pytree import field
from bayesjax.decisions.arms import checked_arms, one_arm
from bayesjax.families import Dirichlet
from bayesjax.laws import Continuous, Density, Inverted, probability_beyond
from bayesjax.special import NODES, forward_differentiated, map_elements


def lift(belief: Density, control: int = 0, treatment: int = 1, *, relative: bool = True) -> Lift:
    """The distribution of one arm's gain over another, with `cdf`, `sf`, `quantile` and `interval`.

    Args:
        belief: the arms, as for `probability_best`.
        control: the index of the arm to compare against.
        treatment: the index of the other arm.
        relative: whether the gain is (treatment − control) / |control|, or the plain difference.

    Examples:
        >>> import bayesjax as bj
        >>> gain = lift(bj.Beta([51, 68], [951, 934]))
        >>> print(f"{gain.sf(0.1):.3f}", [round(float(end), 3) for end in gain.interval(0.95)])
        0.860 [-0.06, 0.91]
    """
    arms = checked_arms(belief)
    count = arms.batch_shape[-1]
    for name, index in {"control": control, "treatment": treatment}.items():
        if isinstance(index, str):
            raise TypeError(
                f"{name} must be an arm's position on the last axis, not {index!r}. For named "
                "arms, use PosteriorTable.compare(arm, control=…)."
            )
        if not -count <= operator.index(index) < count:
            raise IndexError(f"{name} = {index} is out of range for {count} arms.")
    if control % count == treatment % count:
        raise ValueError(f"control and treatment are both arm {control % count}.")
    if isinstance(belief, Dirichlet) and not relative:
        raise ValueError(
            "The categories of one Dirichlet are not independent, and only their relative lift "
            "is available. For their difference, use belief.sample()."
        )
    kind = RelativeLift if relative else AbsoluteLift
    return kind.unchecked(control=one_arm(arms, control), treatment=one_arm(arms, treatment))


class Lift(Inverted):
    """The gain of `treatment` over `control`, as `lift` returns it."""

    control: Continuous = field()
    treatment: Continuous = field()

    @abc.abstractmethod
    def _gain_and_shift(self, value: Array) -> tuple[Any, Any]:
        """A lift of `value` as the arguments of `Continuous._lifted`."""

    @property
    def _search_chart(self) -> charts.Chart:
        return charts.LINE

    def _tail(self, value: Array, upper: Array) -> Array:
        return map_elements(_tails, self, value, upper, cost=2 * NODES)

    def _quantile(self, p: Array, upper: Array) -> Array:
        return map_elements(lambda law, p: law._value_beyond(p, upper), self, p, cost=2 * NODES)

    def _one_tail(self, value: Array, upper: Array) -> Array:
        def threshold(offset: Array) -> Array:
            return self.treatment._lifted(offset, self.control, *self._gain_and_shift(value))

        low, high = self.bounds
        # Where a control crosses 0, a large ratio has a spike of probability.
        corner = self.control._offset(jnp.zeros(())) if self.control.bounds[0] < 0 else None
        tail = probability_beyond(self.control, self.treatment, upper, threshold, corner)
        return jnp.where((value > low) & (value < high), tail, (value <= low) == upper)


class AbsoluteLift(Lift):
    """treatment − control."""

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.control.bounds
        return low - high, high - low

    def _gain_and_shift(self, value: Array) -> tuple[float, Array]:
        return 0.0, value

    def _centre_and_spread(self) -> tuple[Array, Array]:
        (base, base_spread), (other, other_spread) = map(_typical, (self.control, self.treatment))
        return other - base, jnp.hypot(base_spread, other_spread)


class RelativeLift(Lift):
    """(treatment − control) / |control|."""

    @property
    def bounds(self) -> tuple[float, float]:
        return -1.0 if self.control.bounds[0] == 0 else -math.inf, math.inf

    def _gain_and_shift(self, value: Array) -> tuple[Array, float]:
        return value, 0.0

    def _centre_and_spread(self) -> tuple[Array, Array]:
        (base, base_spread), (other, other_spread) = map(_typical, (self.control, self.treatment))
        size = jnp.hypot(base, base_spread)
        return (other - base) / size, jnp.hypot(base_spread * (other / size), other_spread) / size


def _typical(arm: Continuous) -> tuple[Array, Array]:
    """A central value, and roughly its standard deviation."""
    zero = jnp.zeros(())
    return arm._value(zero), jnp.exp(arm._log_slope(zero)) * arm._standard.width


@forward_differentiated
def _tails(law: Lift, value: Array, upper: Array) -> Array:
    leaves, structure = jax.tree.flatten(law)

    def one(value: Array, upper: Array, *leaves: Array) -> Array:
        return jax.tree.unflatten(structure, leaves)._one_tail(value, upper)

    return jnp.vectorize(one)(*jnp.broadcast_arrays(value, upper, *leaves))
