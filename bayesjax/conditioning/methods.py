"""The one choice of method that statistics and sites share."""

import operator
from typing import Any

from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax.conditioning.monte_carlo import monte_carlo_rule
from bayesjax.conditioning.observed import Summary
from bayesjax.conditioning.quadrature import is_integrable, quadrature_rule
from bayesjax.conditioning.rule import Rule
from bayesjax.conditioning.sums import is_summable, sum_rule

ASK_WITH_KEY = "To use Monte Carlo, pass key=, such as jax.random.key(0)."


def choose_method(
    observed: Any, closed: bool, wanted: str | None, key: Any, advice: str = ASK_WITH_KEY
) -> str:
    """The method asked for, or the first exact one. Only a key or its name brings Monte Carlo."""
    summable = is_summable(observed)
    offered = {
        "closed_form": closed,
        "sum": summable,
        "quadrature": is_integrable(observed) and not summable,
        "monte_carlo": not isinstance(observed, Summary),
    }
    names = [name for name, available in offered.items() if available]
    if not names:
        raise ValueError(
            "A Summary says too little here. With its variance it serves scalar normal "
            "likelihoods, and its mean alone serves Bernoulli and exponential ones and the "
            "conjugate models of counts. Any other needs a whole distribution. For log-normal "
            "data, a Summary of their logarithms serves a normal model."
        )
    wanted = wanted or ("monte_carlo" if key is not None else None)
    if wanted is None and names[0] == "monte_carlo":
        raise ValueError(
            f"There is no closed form, sum or quadrature for this observation. {advice}"
        )
    if wanted is not None and wanted not in names:
        raise ValueError(f"method={wanted!r} is not available here. The choices are {names}.")
    if wanted == "monte_carlo" and key is None:
        raise ValueError(f"Monte Carlo needs a random key. {advice}")
    return wanted or names[0]


def build_rule(
    method: str, function: Any, observed: Any, shape: Shape, key: Array, points: int | None
) -> Rule:
    """Weighted points for E[function], by any method but the closed form."""
    if points is not None and operator.index(points) < 2:
        raise ValueError(f"points must be at least 2, but is {points}.")
    if method == "monte_carlo":
        return monte_carlo_rule(observed, key, points)
    if method == "sum":
        return sum_rule(observed, points)
    return quadrature_rule(function, observed, shape, points)
