"""What a fit found, how it prints, and what it says when that is not a peak."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from bayesjax._core.arrays import element, is_traced
from bayesjax._core.devices import fetched
from bayesjax._core.precision import full_products
from bayesjax.statistics import Statistics

_MAX_LINES = 12


class BoundaryWarning(UserWarning):
    """A fit ended where the evidence levels off, instead of at a peak."""


class Covariance(NamedTuple):
    """Of the flattened parameters: diag(independent) + Σ sign · direction · directionᵀ."""

    independent: Array
    directions: Array
    signs: Array


class FitResult[AnyModel](NamedTuple):
    """What a fit found. With `segments=`, every array has a first axis of segments.

    Attributes:
        model: the model with the fitted prior as its belief.
        log_evidence: the log marginal likelihood of all groups together, without any hyperprior.
            It is NaN for data known only by their mean.
        converged: whether the search ended at an optimum that the data identify.
        at_boundary: whether the evidence levels off there instead of peaking, as under complete
            pooling. `model` is then close to the limit and `log_evidence` is the supremum, but the
            hyperparameters' sizes are arbitrary and estimate nothing.
        identified: False if there are no data, or if many priors explain them equally well.
        params: what was fitted: the model itself, a `PriorRegression`, or your own pytree.
        standard_errors: in the shape of `params`, from the Hessian. They are 0 for what was held
            fixed, and NaN unless the optimum is a peak.
        steps: how many steps the best search tried.
        gradient_norm: the length of its last gradient, in the coordinates that it searched.
    """

    model: AnyModel
    log_evidence: Array
    converged: Array
    at_boundary: Array
    identified: Array
    params: Any
    standard_errors: Any
    steps: Array
    gradient_norm: Array
    covariance: Covariance

    @full_products()
    def standard_error(self, function: Callable[[Any], Array]) -> Array:
        """The standard error of any array computed from `params`, by the delta method."""

        def one(params: Any, covariance: Covariance) -> Array:
            point, unravel = ravel_pytree(params)
            slopes = jax.jacrev(lambda x: function(unravel(x)))(point)
            along = (slopes @ covariance.directions.T) ** 2 @ covariance.signs
            return jnp.sqrt(
                jnp.where(
                    slopes == 0, 0, jnp.einsum("...p,p->...p", slopes**2, covariance.independent)
                ).sum(-1)
                + along
            )

        for _ in self.converged.shape:
            one = jax.vmap(one)
        return one(self.params, self.covariance)

    def __repr__(self) -> str:
        if not isinstance(self.converged, Array | np.ndarray) or is_traced(self.converged):
            return f"FitResult(model={self.model!r}, converged={self.converged!r}, …)"
        self = fetched(self._replace(covariance=None))  # type: ignore[arg-type]
        outcomes = np.select(
            [
                ~np.asarray(self.identified),
                ~np.asarray(self.converged),
                np.asarray(self.at_boundary),
            ],
            ["not identified", "not converged", "at a boundary"],
            "at a peak",
        )
        name = type(self.model).__name__
        if outcomes.ndim:
            counts = (
                f"{count:,} {kind}"
                for kind, count in zip(*np.unique(outcomes, return_counts=True), strict=True)
            )
            return f"{outcomes.size:,} fits of {name}: {', '.join(counts)}"
        lines = [
            f"Fit of {name}: {outcomes}, after {self.steps} steps",
            f"log evidence {self.log_evidence:.6f}, gradient norm {self.gradient_norm:.0e}",
        ]
        return "\n".join(lines + _table(self.params, self.standard_errors))


def _table(params: Any, errors: Any) -> list[str]:
    rows, count = [("", "estimate", "std. error")], 0
    for (path, values), spreads in zip(
        jax.tree.leaves_with_path(params), jax.tree.leaves(errors), strict=True
    ):
        name = jax.tree_util.keystr(path, simple=True, separator=".") or "params"
        values, spreads, count = np.asarray(values), np.asarray(spreads), count + np.size(values)
        for index, _ in zip(
            np.ndindex(values.shape), range(_MAX_LINES + 1 - len(rows)), strict=False
        ):
            error = "fixed" if spreads[index] == 0 else f"{spreads[index]:.3g}".replace("nan", "-")
            rows.append((element(name, index), f"{values[index]:.6g}", error))
    width = max(len(row[0]) for row in rows)
    lines = [f"{name:<{width}} {value:>12} {error:>11}" for name, value, error in rows]
    return lines + [f"and {count - _MAX_LINES:,} more"] * (count > _MAX_LINES)


def of_statistics(result: FitResult, stats: Statistics) -> FitResult:
    """`result`, with no evidence if a constant of it is unknown."""
    return (
        result if stats.has_log_base else result._replace(log_evidence=result.log_evidence * np.nan)
    )


def alone(results: FitResult) -> FitResult:
    """The result of the only problem."""
    return jax.device_put(jax.tree.map(lambda part: part[0], results))


def reported(result: FitResult, has_data: Any, allow_failure: bool) -> FitResult:
    """`result`, after the error or the warning that it calls for. Under jit there is neither."""
    if is_traced(result.converged):
        return result
    anyway = "allow_failure=True returns the result anyway, with its flags."
    if not allow_failure:
        if (where := _where(np.logical_not(fetched(has_data)))) is not None:
            raise ValueError(
                f"Every group is empty{where}, so there are no data to fit a prior to. {anyway}"
            )
        if (where := _where(~fetched(result.identified))) is not None:
            raise ValueError(
                f"The data cannot identify the hyperparameters{where}: many priors explain them "
                "equally well, as when each group has one row or two covariates are collinear. "
                f'Fit fewer of them, or add hyperprior="weak". {anyway}'
            )
        if (where := _where(~fetched(result.converged))) is not None:
            raise RuntimeError(
                f"The fit did not converge{where}, so its prior is not an estimate. It may need a "
                "larger max_steps=, or the evidence may have no upper bound, as when the data "
                f"within groups do not vary at all, or a network has no hyperprior to shrink it. "
                f"{anyway}"
            )
    if (where := _where(fetched(result.at_boundary))) is not None:
        warnings.warn(
            f"The evidence is highest at a boundary{where}: the groups pool completely or not at "
            "all, or an outcome never occurs. The model is that limit, so its intervals may have "
            'no width. To stay inside, add a hyperprior, such as hyperprior="weak".',
            BoundaryWarning,
            stacklevel=_outside_package(),
        )
    return result


def _outside_package() -> int:
    """The stack level, for the caller's warning, of the user's own line."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1))
    )
    return 1 + len(list(itertools.takewhile(lambda name: name.startswith("bayesjax."), modules)))


def _where(flags: np.ndarray) -> str | None:
    """Names the first segment that is flagged, or is None if none is."""
    if not flags.any():
        return None
    others = f" and {flags.sum() - 1:,} more" if flags.sum() > 1 else ""
    return f" in segment {flags.argmax()}{others}" if flags.ndim else ""
