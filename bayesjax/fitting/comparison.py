"""Scores for choosing between models."""

import operator
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data, is_known
from bayesjax.fitting.fit import fit
from bayesjax.fitting.result import BoundaryWarning
from bayesjax.models import Model
from bayesjax.statistics import Statistics

MAX_REFITTED_GROUPS = 2**23
"""The limit on folds times groups."""

_POOLING = ("axis", "groups", "num_groups", "weights", "mask")


class Comparison(NamedTuple):
    """Each field maps the models' names to a number.

    Attributes:
        log_evidence: the total over all groups.
        log_bayes_factor: against the best model, for which it is 0.
        probability: of each model, if all were equally probable beforehand.
    """

    log_evidence: dict[str, Array]
    log_bayes_factor: dict[str, Array]
    probability: dict[str, Array]

    def __repr__(self) -> str:
        if not is_known(*self.log_evidence.values()):
            return f"Comparison({list(self.log_evidence)})"
        width = max(len(str(name)) for name in self.log_evidence)
        lines = [f"{'':<{width}} {'log evidence':>14} {'log Bayes factor':>17} {'probability':>12}"]
        for name in sorted(self.log_evidence, key=lambda name: -float(self.log_evidence[name])):
            evidence, factor, probability = (column[name] for column in self)
            lines.append(
                f"{name!s:<{width}} {evidence:>14.3f} {factor:>17.3f} {probability:>12.3g}"
            )
        return "\n".join(lines)


def compare_models(models: Mapping[str, Model], x: Data, **options: Data) -> Comparison:
    """The Bayes factors between models of the same rows.

    They depend on the priors, which must not have been fitted to these rows. For fitted priors,
    compare `held_out_evidence`.

    Args:
        models: two or more, by name.
        x: the observations.
        **options: those of `statistics`. Each model is given the columns that it has.

    Examples:
        >>> import bayesjax as bj
        >>> fair, unknown = (bj.BernoulliModel(bj.Beta(a, a)) for a in (1e9, 1.0))
        >>> compare_models({"fair": fair, "unknown": unknown}, [1, 1, 1], axis=0)
                  log evidence  log Bayes factor  probability
        unknown         -1.386             0.000        0.667
        fair            -2.079            -0.693        0.333
    """
    if (
        not isinstance(models, Mapping)
        or len(models) < 2
        or not all(isinstance(m, Model) for m in models.values())
    ):
        raise TypeError("models must map two or more names to models.")
    for name in options.keys() - {
        *_POOLING,
        *(c for model in models.values() for c in model.schema.columns),
    }:
        raise TypeError(f"None of the models has a column {name}=.")
    if len({model.schema.measure for model in models.values()}) > 1:
        found = {name: model.schema.measure for name, model in models.items()}
        raise ValueError(
            f"A probability cannot be compared with a density, but the models give {found}."
        )

    def evidence(name: str, model: Model) -> Array:
        for column in options.keys() - model.schema.columns.keys():
            if any(column in other.schema.past_only for other in models.values()):
                raise TypeError(
                    f"{column}= changes what was observed, but {name!r} has no such column."
                )
        own = {
            k: value for k, value in options.items() if k in _POOLING or k in model.schema.columns
        }
        return model.log_evidence(model.statistics(x, **own)).sum()

    totals = jnp.stack([evidence(*pair) for pair in models.items()])
    columns = totals, totals - totals.max(), jax.nn.softmax(totals)
    return Comparison(*(dict(zip(models, column, strict=True)) for column in columns))


def held_out_evidence(
    model: Model, stats: Statistics, folds: int | None = None, **options: Any
) -> Array:
    """Each group's log evidence under a prior fitted without it. Higher sums predict better.

    Args:
        model: a model with no batch shape.
        stats: statistics with one axis of groups.
        folds: group g is in fold g % folds, and each fold is left out in turn. By default every
            group is a fold. Folds times groups is limited to 8,388,608.
        **options: `fixed`, `free`, `hyperprior` and `max_steps`, as for `fit`.
    """
    if unknown := options.keys() - {"fixed", "free", "hyperprior", "max_steps"}:
        raise TypeError(f"held_out_evidence does not take {sorted(unknown)}.")
    if not isinstance(stats, Statistics) or len(stats.batch_shape) != 1:
        raise ValueError(f"stats must be statistics with one axis of groups, not {stats!r}.")
    if getattr(model, "batch_shape", ()):
        raise ValueError(
            "The model must have no batch shape. Give a scale for each group as scale=."
        )
    count = len(stats)
    folds = count if folds is None else operator.index(folds)
    if not 2 <= folds <= count:
        raise ValueError(f"folds must be from 2 to the {count:,} groups, but it is {folds:,}.")
    if folds * count > MAX_REFITTED_GROUPS:
        raise ValueError(
            f"{folds:,} fits to {count:,} groups are past the limit of {MAX_REFITTED_GROUPS:,} "
            "in all. Pass fewer folds=, or fit some groups and take the log_evidence of the rest."
        )
    fold = np.arange(count) % folds
    segments, kept = np.nonzero(fold[None] != np.arange(folds)[:, None])
    with warnings.catch_warnings():
        # A limiting prior still predicts, and its score shows how well.
        warnings.simplefilter("ignore", BoundaryWarning)
        fits = fit(model, stats[kept], segments=segments, **options)
    return jnp.where(fits.converged[fold], fits.model[fold].log_evidence(stats), jnp.nan)
