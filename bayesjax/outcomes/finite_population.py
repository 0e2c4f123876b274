"""The belief about how many items of a finite population are marked, which is itself a count."""

from typing import Any, NoReturn, Self

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import COUNT, POSITIVE, spoil
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Beta, Family
from bayesjax.families.beta import Increment
from bayesjax.outcomes.beta_binomial import BetaBinomial
from bayesjax.special import log_binomial, never_differentiated
from bayesjax.special.random import binomial


class FinitePopulation(Family):
    """θ = marked + a beta-binomial count among the items not yet drawn.

    The default is uniform from 0 to `population`. The increment is that of a `Beta`. `log_prob`
    is a log probability, and the mode is NaN where two counts far apart share it.

    Attributes:
        population: the number of items, drawn or not.
        alpha, beta: the `Beta` belief about the chance that an item not yet drawn is marked.
        marked, unmarked: the items drawn so far.

    Examples:
        >>> print(FinitePopulation(100).mean)
        50.0
    """

    population: Array = field(COUNT)
    alpha: Array = field(POSITIVE)
    beta: Array = field(POSITIVE)
    marked: Array = field(COUNT)
    unmarked: Array = field(COUNT)

    def __init__(self, population: Data, alpha: Data = 1.0, beta: Data = 1.0) -> None:
        self._assign(population=population, alpha=alpha, beta=beta, marked=0, unmarked=0)

    @property
    def remaining(self) -> Array:
        """How many items are not yet drawn."""
        return self.population - self.marked - self.unmarked

    @property
    def chance(self) -> Beta:
        """The belief about the chance that such an item is marked."""
        return Beta.unchecked(alpha=self.alpha, beta=self.beta)

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[Array, Array]:
        return self.marked, self.population - self.unmarked

    @property
    def strength(self) -> Array:
        return self.chance.strength

    @property
    @jit
    def mean(self) -> Array:
        return self.marked + self._unseen.mean

    @property
    def variance(self) -> Array:
        return self._unseen.variance

    @property
    @jit
    def mode(self) -> Array:
        a, b, rest = self.alpha, self.beta, self.remaining
        inner = jnp.minimum(jnp.floor((rest + 1) * self.chance.mode), rest)
        end = jnp.where(a == b, jnp.where(rest == 0, 0, jnp.nan), rest * (a > b))
        return self.marked + jnp.where((a > 1) & (b > 1), inner, end)

    def log_normalizer(self) -> Array:
        return self.chance.log_normalizer()

    def entropy(self) -> Array:
        _refuse("entropy")

    def hdi(self, mass: Data = 0.95) -> NoReturn:
        _refuse("hdi")

    def _kl_divergence(self, other: Self) -> Array:
        _refuse("kl_divergence")

    @property
    def _unseen(self) -> BetaBinomial:
        return BetaBinomial.unchecked(belief=self.chance, trials=self.remaining)

    def _tail(self, value: Array, upper: Array) -> Array:
        return self._unseen._tail(jnp.subtract(*jnp.broadcast_arrays(value, self.marked)), upper)

    def _quantile(self, p: Array, upper: Array) -> Array:
        return jnp.add(*jnp.broadcast_arrays(self._unseen._quantile(p, upper), self.marked))

    def _log_prob(self, value: Array) -> Array:
        unseen = value - self.marked
        possible = COUNT.contains(unseen) & (unseen <= self.remaining)
        unseen = jnp.where(possible, unseen, 0)
        change = self.chance.log_normalizer_change((unseen, self.remaining - unseen))
        return spoil(
            jnp.where(possible, change + log_binomial(self.remaining, unseen), -jnp.inf),
            jnp.isnan(value),
        )

    def _sample(self, key: Array) -> Array:
        first, second = jax.random.split(key)
        fixed = never_differentiated(self, "A count has no derivative.")
        logit = fixed.chance._sample_logit(first)
        return self.marked + binomial(
            second, self.remaining, jax.nn.sigmoid(logit), jax.nn.sigmoid(-logit)
        )

    def _overdrawn(self, increment: Increment) -> Array:
        return increment[0] + increment[1] > self.remaining

    def absorb(self, increment: Increment) -> Self:
        marked, unmarked = self.marked + increment[0], self.unmarked + increment[1]
        posterior = self._replace(
            marked=marked, unmarked=unmarked, **vars(self.chance.absorb(increment))
        )
        return posterior.spoiled(self._overdrawn(increment))

    def log_normalizer_change(self, increment: Increment) -> Array:
        return spoil(self.chance.log_normalizer_change(increment), self._overdrawn(increment))

    def peak(self, increment: Increment) -> Array:
        unseen = jnp.floor((self.remaining + 1) * increment[0] / self.data_size(increment))
        return self.marked + jnp.minimum(unseen, self.remaining)

    def starting_points(self, increment: Increment) -> Self:
        starts = self.chance.starting_points(increment)
        return self.expand(starts.batch_shape)._replace(**vars(starts))

    @property
    def compresses(self) -> bool:
        return True

    def compress(self, increment: Increment, weights: Any) -> Any:
        return self.chance.compress(increment, weights)

    def total_change(self, compressed: Any) -> Array:
        return self.chance.total_change(compressed)

    @property
    def uninformative_size(self) -> float:
        return 1

    def data_size(self, increment: Increment) -> Array:
        return self.chance.data_size(increment)


def _refuse(name: str) -> NoReturn:
    raise NotImplementedError(
        f"A FinitePopulation belief is about a count, and does not support {name}. log_prob gives "
        "the probability of each count, and interval the central ones."
    )
