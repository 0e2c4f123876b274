"""Finite mixtures of any family."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Data, Shape
from bayesjax._core.checks import POSITIVE, broadcast_shape, checked, pad_axes
from bayesjax._core.kernels import jit
from bayesjax.families.base import Family
from bayesjax.families.hurdle import HurdleBelief
from bayesjax.laws import Circular, Mixed, keeping_rank, on_turn_of
from bayesjax.special import find_root, never_differentiated, softmax
from bayesjax.special.arithmetic import MAX_SELECTS
from bayesjax.special.random import categorical

_SLICE = 256
"""How many groups each component starts a fit from."""


class Mixture(Mixed, Family):
    """A weighted mixture of beliefs of one family, which serves wherever that family does.

    An update updates every component, and multiplies its weight by its evidence.

    Args:
        weights: positive numbers on the last axis, which are scaled to sum to 1.
        components: a list of beliefs, or one belief whose last batch axis lists them.

    Examples:
        >>> import bayesjax as bj
        >>> prior = Mixture([0.5, 0.5], [bj.Beta(1.0, 1.0), bj.Beta(1.0, 3.0)])
        >>> print(bj.BernoulliModel(prior).condition(1).belief.weights.round(4))
        [0.6667 0.3333]
    """

    def __init__(self, weights: Data, components: Family | Sequence[Family]) -> None:
        if isinstance(components, list | tuple):
            components = _stacked(components)
        if not isinstance(components, Family):
            raise TypeError(f"components must be beliefs, not {type(components).__name__}.")
        if isinstance(components, HurdleBelief):
            raise TypeError("A hurdle's two parts are independent. Give either one a Mixture.")
        weights = checked("weights", weights, POSITIVE)
        if (
            not weights.size
            or not weights.ndim
            or weights.shape[-1:] != components.batch_shape[-1:]
        ):
            raise ValueError(
                f"weights has shape {weights.shape} and the components have batch shape "
                f"{components.batch_shape}. Both need one entry for each on their last axis."
            )
        self._assign(log_weights=jax.nn.log_softmax(jnp.log(weights)), components=components)

    @property
    def unmixed(self) -> Family:
        return self.components.unmixed

    @property
    def _first(self) -> Family:
        index = (slice(None),) * len(self.batch_shape) + (0,)
        return jax.tree.map(lambda x: x[index], self.components)

    @property
    def strength(self) -> Array:
        return (self.weights * self.components.strength).sum(-1)

    @property
    @jit
    def mode(self) -> Array:
        """The highest peak. It is offered for components of one real number."""
        if not self._is_real:
            self._refuse("mode")
        return _highest_peak(self)

    def entropy(self) -> Array:
        self._refuse("entropy")

    def hdi(self, mass: Data = 0.95) -> NoReturn:
        raise NotImplementedError(
            "A mixture's densest region can be several pieces, so it has no hdi. Use interval()."
        )

    def log_normalizer(self) -> Array:
        """That of the weights, as the components are normalised."""
        return jax.nn.logsumexp(self.log_weights, -1)

    def _kl_divergence(self, other: Self) -> Array:
        self._refuse("kl_divergence")

    def _refuse(self, name: str) -> NoReturn:
        raise NotImplementedError(
            f"A mixture of {type(self.unmixed).__name__} beliefs has no closed form for {name}. "
            "Estimate it from sample() and log_prob()."
        )

    @property
    def _is_real(self) -> bool:
        return self._value_shapes == [()] and not (
            self.is_discrete or isinstance(self.unmixed, Circular)
        )

    @property
    def _value_shapes(self) -> list[Shape]:
        return self.components._value_shapes

    def _checked_value(self, value: Data) -> Any:
        return self.components._checked_value(value)

    def _log_prob(self, value: Any) -> Array:
        return self._averaged(self._of_each(lambda part: part._log_prob(value), -1))

    def _averaged(self, logs: Array) -> Array:
        return jax.nn.logsumexp(self.log_weights + logs, -1) - self.log_normalizer()

    def _sample(self, key: Array) -> Any:
        return self._sample_many("_sample", key, ())

    def _sample_many(self, method: str, key: Array, sample_shape: Shape) -> Any:
        (first, second), shape = jax.random.split(key), sample_shape + self.batch_shape
        if self._is_real:
            draws = lax.stop_gradient(self)._chosen(
                first, second, sample_shape, lax.stop_gradient(self.log_weights)
            )
            return keeping_rank(self.expand(shape)._marginals(), draws)
        reason = "The draws of this mixture have no derivative in its weights."
        weights = never_differentiated(self.log_weights, reason)
        draws = self._chosen(first, second, sample_shape, weights)
        return on_turn_of(self.mean, draws) if isinstance(self.unmixed, Circular) else draws

    def _chosen(self, first: Array, second: Array, sample_shape: Shape, log_weights: Array) -> Any:
        axis = len(sample_shape + self.batch_shape)
        weights = softmax(log_weights)
        chosen = categorical(first, weights, sample_shape + weights.shape[:-1]).astype(int)

        def pick(each: Array, *_: Shape) -> Array:
            if each.shape[axis] <= MAX_SELECTS:
                options = jnp.unstack(each, axis=axis)
                which = jnp.broadcast_to(pad_axes(chosen, each.ndim - 1), options[0].shape)
                return lax.select_n(which.astype(jnp.int32), *options)
            return jnp.take_along_axis(each, pad_axes(chosen, each.ndim), axis).squeeze(axis)

        if not sample_shape:
            return self.components.expand(log_weights.shape)._map(pick)._sample(second)
        # A component may be costly to prepare, so each is prepared once and makes every draw.
        return jax.tree.map(pick, self.components._sample_many("_sample", second, sample_shape))

    def _changes(self, increment: Any) -> tuple[Array, Array]:
        each = self._of_each(lambda part: part.log_normalizer_change(increment), -1)
        return each, jnp.where(self.data_size(increment) == 0, 0.0, self._averaged(each))

    def absorb(self, increment: Any) -> Self:
        each, change = self._changes(increment)
        return self.unchecked(
            log_weights=self.log_weights + (each - change[..., None]),
            components=self._of_each(
                lambda part: part.absorb(increment).expand(change.shape), change.ndim
            ),
        )

    def log_normalizer_change(self, increment: Any) -> Array:
        return self._changes(increment)[1]

    def peak(self, increment: Any) -> Any:
        return self._first.peak(increment)

    def starting_points(self, increment: Any) -> Self:
        """This mixture itself, then components that each start from a slice of the groups."""
        plain, (count,) = self._first, self.log_weights.shape
        weak, sizes = plain.starting_points(increment)[:1], plain.data_size(increment)
        level = jax.tree.leaves(weak.absorb(increment).expand(sizes.shape).mode)[0]
        order = jnp.lexsort([jnp.nan_to_num(level.reshape(len(sizes), -1)[:, 0]), sizes == 0])
        ranks = (jnp.arange(count * _SLICE) + 0.5) / (count * _SLICE) * (sizes > 0).sum()
        slices = jax.tree.map(
            lambda x: x[order[ranks.astype(int)].reshape(count, _SLICE)], increment
        )
        apart = jax.vmap(plain.starting_points, out_axes=1)(slices)
        starts = self.unchecked(
            log_weights=jnp.full(apart.batch_shape, -jnp.log(count)), components=apart
        )
        return jax.tree.map(lambda own, others: jnp.concatenate([own[None], others]), self, starts)

    def data_size(self, increment: Any) -> Array:
        return self._first.data_size(increment)

    def cancelling(self, groups: Array, size: Array) -> Array:
        return self._of_each(lambda part: part.cancelling(groups, size)).max()


def _stacked(beliefs: Sequence[Family]) -> Family:
    kinds = {(type(belief).__name__, getattr(belief, "event_shape", ())) for belief in beliefs}
    if len(kinds) != 1 or not isinstance(beliefs[0], Family):
        raise TypeError(
            f"components must be beliefs of one family and event shape, not {sorted(kinds)}."
        )
    shape = broadcast_shape(**{f"components[{i}]": b.batch_shape for i, b in enumerate(beliefs)})
    return jax.tree.map(
        lambda *parts: jnp.stack(parts, len(shape)), *(b.expand(shape) for b in beliefs)
    )


def _highest_peak(mixture: Mixture) -> Array:
    """The best of a grid of each component's quantiles, refined between its neighbours."""
    fixed, tails = lax.stop_gradient(mixture), jnp.linspace(0.001, 0.999, 64)
    grid = lax.map(lambda p: fixed.components._marginals()._quantile(p, jnp.asarray(False)), tails)
    modes = jnp.nan_to_num(fixed.components.mode, nan=grid[0])
    grid = jnp.sort(jnp.concatenate(jnp.moveaxis(jnp.append(grid, modes[None], 0), -1, 0)), 0)
    heights = lax.map(fixed._log_prob, grid)
    best = heights.argmax(0, keepdims=True)
    low, start, high = (
        jnp.take_along_axis(grid, best + step, 0, mode="clip")[0] for step in (-1, 0, 1)
    )
    low = jnp.where(best[0] == 0, start, low)

    def fall(x: Array) -> Array:
        return -jax.jvp(mixture._log_prob, (x,), (high - low,))[1]

    refined = find_root(fall, start, (low, high), jnp.finfo(grid.dtype).eps ** 0.8)
    return jnp.where(fixed._log_prob(refined) >= heights.max(0) - 1e-9, refined, start)
