"""Successes in a number of trials whose probability is uncertain."""

import functools
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.arrays import Shape, is_traced
from bayesjax._core.checks import COUNT
from bayesjax._core.devices import is_set
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Dirichlet
from bayesjax.laws import Discrete, Law, probability_beyond
from bayesjax.special import forward_differentiated, map_elements

MAX_SUMMED = 2000
"""Beyond this many outcomes, a quadrature is quicker than adding them up."""

_INTEGRATED_AT_ONCE = 128


class BetaBinomial(Discrete):
    """Binomial(trials, θ), with θ drawn from `belief`."""

    belief: Beta = field()
    trials: Array = field(COUNT)

    @property
    def bounds(self) -> tuple[int, Array]:
        return 0, self.trials

    @property
    @jit
    def mean(self) -> Array:
        return self.trials * self.belief.mean

    @property
    @jit
    def variance(self) -> Array:
        return self.trials * (self.belief.strength + self.trials) * self.belief.variance

    def _lightest(self) -> Law:
        with jax.core.eval_context():
            few = not is_traced(self.trials) and is_set(_are_few(self.trials))
        return _FewTrials.unchecked(**vars(self)) if few else self

    def _each(self, function: Callable[[Self, Array], Array], argument: Array) -> Array:
        return map_elements(function, self, argument, cost=256)

    def _rough_quantile(self, p: Array, upper: Array) -> Array:
        # A Beta with the same mean and variance is within a few counts at any scale.
        shrink = jnp.maximum(self.trials - 1, 1) / (self.belief.strength + self.trials)
        wider = jax.tree.map(lambda count: count * shrink, self.belief)
        return self.trials * wider._value_beyond(p, upper)

    def _count_tail(self, count: Array, upper: Array) -> Array:
        return _tail(*self._tail_arguments(count), upper)

    def _tail_arguments(self, count: Array) -> tuple[Array, ...]:
        trials, count = lax.stop_gradient((jnp.maximum(self.trials, 1), count))
        return self.belief.alpha, self.belief.beta, count, trials - count


class _FewTrials(BetaBinomial):
    """Its tails are all sums, so it spares the seconds that a quadrature takes to compile."""

    def _count_tail(self, count: Array, upper: Array) -> Array:
        return _summed_tail(*jnp.broadcast_arrays(*self._tail_arguments(count), upper))


@jit
def _are_few(trials: Array) -> Array:
    return (trials <= MAX_SUMMED).all()


class DirichletMultinomial(Law):
    """Multinomial(trials, θ), with θ drawn from `belief`. Each count is beta-binomial."""

    belief: Dirichlet = field()
    trials: Array = field(COUNT)

    @property
    def event_shape(self) -> Shape:
        return self.belief.event_shape

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[int, Array]:
        return 0, self.trials

    @property
    @jit
    def mean(self) -> Array:
        return self._marginals().mean

    @property
    @jit
    def variance(self) -> Array:
        return self._marginals().variance

    def _marginals(self) -> BetaBinomial:
        law = self.expand(self.batch_shape)
        return BetaBinomial.unchecked(belief=law.belief._marginals(), trials=law.trials[..., None])


@forward_differentiated
def _tail(*arguments: Array) -> Array:
    """The tail at `count`, given (alpha, beta, count, trials − count, upper)."""
    a, b, count, rest, upper = jnp.broadcast_arrays(*arguments)
    few = count + rest <= MAX_SUMMED
    summed = _summed(a, b, jnp.where(few, count, 0), jnp.where(few, rest, 1), upper)
    return integrated_where(~few, summed, a, b, count, rest, upper)


def _summed(a: Array, b: Array, count: Array, rest: Array, upper: Array) -> Array:
    """Adds up the probabilities on both sides of `count`, relative to its own."""

    def step(own: Array, other: Array, left: Array, right: Array, term: Array) -> Array:
        ratio = left / (left - 1 + own) * ((right + other) / (right + 1))
        return jnp.where(left > 0, term * ratio, 0)

    def add(state: tuple[Array, ...]) -> tuple[Array, ...]:
        moves, down, up, below, above = state
        down = step(a, b, count - moves, rest + moves, down)
        up = step(b, a, rest - moves, count + moves, up)
        return moves + 1, down, up, below + down, above + up

    one, longest = jnp.ones_like(a), jnp.max(jnp.maximum(count, rest), initial=0)
    start: tuple[Array, ...] = (jnp.zeros(()), one, one, one, 0 * one)
    *_, below, above = lax.while_loop(lambda state: state[0] < longest, add, start)
    wanted, total = jnp.where(upper, above, below), below + above
    # Scaled, or the derivative would square the total. Near overflow, the other tail is nothing.
    unit, huge = lax.stop_gradient(1 / total), total > jnp.finfo(a.dtype).max ** 0.95
    return jnp.where(huge, wanted >= total / 2, (wanted * unit) / (total * unit))


_summed_tail = forward_differentiated(_summed)


def integrated_where(hard: Array, tails: Array, *arguments: Array) -> Array:
    """`tails`, with the `hard` ones by quadrature. The others cost nothing, even under `vmap`."""
    if not hard.size:
        return tails
    step = min(hard.size, _INTEGRATED_AT_ONCE)

    def integrated() -> Array:
        places = jnp.flatnonzero(hard, size=hard.size, fill_value=hard.argmax())

        def integrate(turn: Array, tails: Array) -> Array:
            at = lax.dynamic_slice_in_dim(places, turn * step, step)
            return tails.at[at].set(jax.vmap(_integrated)(*(x.ravel()[at] for x in arguments)))

        turns = -(-hard.sum() // step)
        return lax.fori_loop(0, turns, integrate, tails.ravel()).reshape(tails.shape)

    return lax.cond(hard.any(), integrated, lambda: tails)


def _integrated(a: Array, b: Array, count: Array, rest: Array, upper: Array) -> Array:
    """The count is at most k when θ lies below the (k + 1)th smallest of the trials' uniforms."""
    pair = Beta.unchecked(alpha=a, beta=b), Beta.unchecked(alpha=count + 1, beta=rest)
    swap = pair[1]._standard.width < pair[0]._standard.width
    first, second = jax.tree.map(functools.partial(jnp.where, swap), pair[::-1], pair)
    return probability_beyond(first, second, upper == swap)
