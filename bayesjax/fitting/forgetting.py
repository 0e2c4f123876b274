"""How fast a stream should forget, judged by how well it predicts each next period."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.arrays import Data, is_known
from bayesjax._core.checks import PROBABILITY, checked, common_batch_shape
from bayesjax._core.kernels import jit
from bayesjax.fitting.result import FitResult
from bayesjax.fitting.scalar import fit_scalar
from bayesjax.fitting.search import searching
from bayesjax.models import Model
from bayesjax.models.base import aligned, relative_evidence
from bayesjax.statistics import Statistics

_STARTING_ODDS = 9.0, 3 / 7, 99.0


def one_step_ahead(model: Model, stats: Statistics, factor: Data) -> Array:
    """The log evidence for each period, given the prior and the discounted periods before it.

    Args:
        model: the prior, with no batch shape or with one element for each series.
        stats: statistics whose first axis is time. Any others hold separate series.
        factor: from 0 to 1. Each period multiplies the weight of all earlier rows by it.

    Examples:
        >>> import bayesjax as bj
        >>> model = bj.BernoulliModel(bj.Beta(1.0, 1.0))
        >>> print(jnp.exp(one_step_ahead(model, model.statistics([1, 1], axis=()), 0.5)).round(3))
        [0.5 0.6]
    """
    factor = checked("factor", factor, PROBABILITY)
    _check_stream(model, stats, factor.shape)
    stats.require_log_base()
    return _run(model, stats, factor)[1]


def fit_forgetting(
    model: Model,
    stats: Statistics,
    *,
    hyperprior: str | Callable[[Array], Any] | None = None,
    allow_failure: bool = False,
) -> FitResult:
    """The one factor that maximises the sum of `one_step_ahead`, by its gradient.

    The result's `params` is the factor, and its `model` holds the belief for the next period. A
    stream that does not drift gives a boundary, at a factor of 1. The other arguments are `fit`'s.
    """
    _check_stream(model, stats, ())
    stream, starts = _Stream(model, stats), np.log(_STARTING_ODDS)
    with searching(not is_known(stream)):
        result = fit_scalar(
            _Factor(), stream, (stats,), stream.sizes(), starts, hyperprior, None, allow_failure
        )
        return result._replace(model=model.update(_run(model, stats, result.params)[0]))


def _check_stream(model: Model, stats: Statistics, factor: tuple[int, ...]) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a model, not {type(model).__name__}.")
    model.check_statistics(stats)
    stats.require_support("scale()")
    if not (stats.batch_shape and len(stats)):
        raise ValueError(
            f"stats needs a first axis of periods, but has batch shape {stats.batch_shape}."
        )
    series = stats.batch_shape[1:]
    if common_batch_shape(prior=model.batch_shape, series=series, factor=factor) != series:
        raise ValueError(
            "The prior and the factor must have no batch shape, as stats holds one series."
        )


@jit
def _run(model: Model, stats: Statistics, factor: Array) -> tuple[Statistics, Array]:
    """All that is remembered after the last period, and the evidence for each."""

    def step(past: Statistics, period: Statistics) -> tuple[Statistics, Array]:
        evidence = relative_evidence(model.update(past), period)
        return past._merged(period)._scaled(jnp.broadcast_to(factor, period.batch_shape)), evidence

    return lax.scan(step, jax.tree.map(lambda x: jnp.zeros_like(x[0]), stats), stats)


class _Factor(NamedTuple):
    def params_at(self, x: Array, data: Any = None) -> Array:
        return jax.nn.sigmoid(x[0])


class _Stream(NamedTuple):
    model: Model
    stats: Statistics

    @jit
    def sizes(self) -> Array:
        def size(period: Statistics) -> Array:
            model, period = aligned(self.model, period)
            return model.belief.data_size(model.increment(period))

        return jax.vmap(size)(self.stats)

    def evidence(self, space: _Factor, factor: Array) -> tuple[Array, Array]:
        sizes = self.sizes()
        return _run(*self, factor)[1].sum(), (jnp.sign(sizes) + sizes).sum()
