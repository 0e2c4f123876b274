"""Compares the arms within each segment of a table, however many each one has."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesjax._core.kernels import jit_with
from bayesjax.decisions import expected_loss, probability_best
from bayesjax.families import NormalInverseGamma
from bayesjax.frames import Labels
from bayesjax.laws import Circular, Continuous
from bayesjax.models import HurdleModel, Model
from bayesjax.tables.keys import Keys
from bayesjax.tables.pieces import in_pieces, rows_of
from bayesjax.tables.reports import Columns, posterior_of

_DRAWS_AT_ONCE = 100


def require_comparable(model: Model, key: Array | None) -> None:
    """Raises a `TypeError` unless each arm comes down to one number that can be compared."""
    belief, name = model.belief.unmixed, type(model).__name__
    scalar = belief._value_shapes == [()] and not isinstance(belief, Circular)
    if not (scalar or isinstance(model, HurdleModel) or isinstance(belief, NormalInverseGamma)):
        raise TypeError(
            f"The parameter of a {name} is not one number on a line, so no arm is best."
        )
    if key is None and not isinstance(model.belief, Continuous | NormalInverseGamma):
        raise TypeError(
            f"The arms of this {name} are compared by their draws. Pass key=jax.random.key(0)."
        )


def compared(
    model: Model,
    stats: Any,
    segments: list[Labels],
    rows: int,
    minimize: bool,
    key: Array | None,
    draws: int,
) -> Columns:
    """P(best) and the expected loss of each key, among those that share its `segments`."""
    ids = Keys([""] * len(segments)).add(segments) if segments else np.zeros(rows, int)
    sizes, order, calls = np.bincount(ids), ids.argsort(stable=True), itertools.count()
    best, loss = np.ones(rows), np.zeros(rows)

    def compare(piece: tuple[Any, np.ndarray]) -> tuple[Array, Array]:
        posterior = posterior_of(model, piece[0], piece[1].shape)
        if key is not None:
            return _by_draws(
                posterior,
                jax.random.fold_in(key, next(calls)),
                minimize,
                -(-draws // _DRAWS_AT_ONCE),
            )
        belief = posterior.belief
        return probability_best(belief, minimize=minimize), expected_loss(belief, minimize=minimize)

    for arms in np.unique(sizes[sizes > 1]):
        members = order[sizes[ids[order]] == arms].reshape(-1, arms)
        best[members], loss[members] = in_pieces(compare, (rows_of(stats, members), members))
    return {"probability_best": best, "expected_loss": loss}


@jit_with(static=(2, 3))
def _by_draws(model: Any, key: Array, minimize: bool, rounds: int) -> tuple[Array, Array]:
    def add(totals: Array, own: Array) -> tuple[Array, None]:
        sample = model.sample_mean if isinstance(model, HurdleModel) else model.belief.sample
        merit = jax.tree.leaves(sample(own, _DRAWS_AT_ONCE))[0] * (-1.0 if minimize else 1.0)
        top = merit.max(-1, keepdims=True)
        wins = merit == top
        each = wins / wins.sum(-1, keepdims=True), jnp.where(wins, 0, top - merit)
        return totals + jnp.stack(each).mean(1), None

    totals, _ = lax.scan(add, jnp.zeros((2, *model.batch_shape)), jax.random.split(key, rounds))
    return totals[0] / rounds, totals[1] / rounds
