"""Compares the arms within each segment of a table, however many each one has."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.devices import fetched
from bayesjax._core.kernels import jit_with
from bayesjax.decisions import expected_loss, lift, probability_best
from bayesjax.families import NormalInverseGamma
from bayesjax.frames import Frame, Labels
from bayesjax.laws import Circular, Continuous
from bayesjax.models import HurdleModel, Model
from bayesjax.tables.keys import Keys
from bayesjax.tables.pieces import in_pieces, rows_of
from bayesjax.tables.reports import Columns, posterior_of

_ENDS = ("", "_lower", "_upper")


class Question(NamedTuple):
    """The options of `PosteriorTable.compare`."""

    arm: str
    control: Any
    minimize: bool
    mass: float
    key: Array | None
    draws: int

    @property
    def levels(self) -> np.ndarray:
        """Of the median, then of the interval."""
        return np.array([1, 1 - self.mass, 1 + self.mass]) / 2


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


def compared(model: Model, stats: Any, keys: dict[str, Labels], question: Question) -> Columns:
    """How each key fares among the arms of its segment. A null is no arm, and gets NaN."""
    arms = keys[question.arm]
    real = arms.by_row(np.ones(len(arms.values), bool), False)
    others = [column for name, column in keys.items() if name != question.arm]
    segments = Keys([""] * len(others)).add(others) if others else np.zeros(len(real), int)
    is_control = np.zeros_like(real) if question.control is None else _controls(arms, question)
    # Each segment's arms lie together, its control first.
    order = np.lexsort([~is_control, segments])
    order = order[real[order]]
    sizes, calls = np.bincount(segments[order]), itertools.count()

    def compare(piece: tuple[Any, np.ndarray]) -> np.ndarray:
        posterior = posterior_of(model, piece[0], piece[1].shape)
        if question.key is None:
            return _exactly(posterior.belief, question)
        return _by_draws(posterior, jax.random.fold_in(question.key, next(calls)), question)

    names = ["probability_best", "expected_loss"]
    lifts = [] if question.control is None else [f"lift{end}" for end in _ENDS]
    averages = [f"average{end}" for end in _ENDS] if isinstance(model, HurdleModel) else []
    found = np.full((len(real), len(names + lifts + averages)), np.nan)
    for count in np.unique(sizes[sizes > 0]):
        members = order[sizes[segments[order]] == count].reshape(-1, count)
        cost = 1 if question.key is None else question.draws
        found[members] = in_pieces(compare, (rows_of(stats, members), members), cost)
        found[members[~is_control[members[:, 0]]], 2 : 2 + len(lifts)] = np.nan
    return dict(zip(names + lifts + averages, found.T.copy(), strict=True))


def _controls(arms: Labels, question: Question) -> np.ndarray:
    known = Keys([question.arm])
    ids = known.add([arms])
    (control,) = known.find(known.read(Frame({question.arm: [question.control]})))
    if control < 0:
        raise ValueError(
            f"control = {question.control!r} is not among the arms in column {question.arm!r}, "
            f"such as {arms.to_list()[:10]}."
        )
    return ids == control


def _exactly(belief: Any, question: Question) -> np.ndarray:
    """For each segment and arm, the columns of `compared`."""
    segments, arms = belief.batch_shape
    found = np.zeros((segments, arms, 2 if question.control is None else 2 + len(_ENDS)))
    if arms == 1:
        found[..., 0] = 1
        return found
    for column, function in enumerate((probability_best, expected_loss)):
        found[..., column] = fetched(function(belief, minimize=question.minimize))
    for arm in range(1, arms) if question.control is not None else ():
        found[:, arm, 2:] = fetched(lift(belief, 0, arm).quantile(question.levels[:, None])).T
    return found


def _by_draws(posterior: Model, key: Array, question: Question) -> np.ndarray:
    """`_exactly`, estimated from draws, with the averages of a hurdle."""
    values = fetched(compared_draws(posterior, key, question.draws))
    merit = -values if question.minimize else values
    with np.errstate(all="ignore"):  # a vague belief's draws overflow
        top = merit.max(1, keepdims=True)
        wins, base = merit == top, values[:, :1]
        columns = [
            (wins / wins.sum(1, keepdims=True)).mean(2),
            _mean_shortfall(np.where(wins, 0, top - merit), np.median(abs(top), 2)),
        ]
        spreads = [values] if isinstance(posterior, HurdleModel) else []
        if question.control is not None:
            spreads.insert(0, np.where(values == base, 0, values / abs(base) - np.sign(base)))
    for draws in spreads:
        columns.extend(np.quantile(draws, question.levels, 2, method="inverted_cdf"))
    return np.stack(columns, -1)


def _mean_shortfall(shortfalls: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """It is ∞ where one draw holds much of a sizeable total, which shows a mean that diverges."""
    mean, largest = shortfalls.mean(2), shortfalls.max(2) / shortfalls.shape[2]
    share = min(0.5, 10 / shortfalls.shape[2] ** 0.5)
    sizeable = (largest > 0.01 * typical) | (typical == np.inf)
    return np.where((largest > share * mean) & sizeable, np.inf, mean)


@jit_with(static=(2,))
def compared_draws(model: Any, key: Array, count: int) -> Array:
    """Of the number that is compared, on a last axis."""
    sample = model.sample_mean if isinstance(model, HurdleModel) else model.belief.sample
    return jnp.moveaxis(jax.tree.leaves(sample(key, count))[0], 0, -1)
