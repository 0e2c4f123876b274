"""Pictures of many groups under one prior."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib as mpl
import numpy as np
from jax import Array
from matplotlib import ticker
from matplotlib.axes import Axes

from bayesjax._core.checks import PROBABILITY, checked_argument
from bayesjax._core.devices import fetched
from bayesjax.fitting.spaces import searchable
from bayesjax.models import HurdleModel, Model
from bayesjax.models.base import flat_increment
from bayesjax.plots.arguments import axes_for, label_list, scalar_belief, with_batch_axes
from bayesjax.statistics import Statistics
from bayesjax.tables import PosteriorTable
from bayesjax.tables.comparison import compared_draws
from bayesjax.tables.display import label_texts
from bayesjax.tables.pieces import in_pieces

_SURFACE_POINTS, _MOST_POINTS, _DRAWS = 40, 5000, 4000


def ranked_intervals(
    beliefs: Any,
    labels: Sequence[Any] | None = None,
    *,
    top: int = 30,
    mass: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The mean and central interval of the `top` highest means, of a batch or of a table.

    A negative `top` shows the lowest. A table gives its keys as labels, and its prior as a line.
    A hurdle model is ranked by the mean of x, zeros included: by the median of its draws.
    """
    table = beliefs if isinstance(beliefs, PosteriorTable) else None
    beliefs = beliefs if table is None else table.posterior
    if hurdle := isinstance(beliefs, HurdleModel):
        mass = float(checked_argument("mass", mass, PROBABILITY))
        levels = [0.5, (1 - mass) / 2, (1 + mass) / 2]
        centres, *ends = _average_quantiles(with_batch_axes("beliefs", beliefs, 1), levels)
    else:
        beliefs = scalar_belief("beliefs", beliefs, 1)
        centres = np.asarray(beliefs.mean)
    chosen = np.argsort(-centres if top > 0 else centres, stable=True)[: abs(top)]
    ends = [end[chosen] for end in ends] if hurdle else beliefs[chosen].interval(mass)
    if table is not None and labels is None:
        columns = (label_texts(column.used()) for column in table._ledger.keys.labels(chosen))
        texts = list(map(" ".join, zip(*columns, strict=True)))
    else:
        texts = label_list(labels, len(centres), chosen)
    places, ax = -np.arange(len(chosen)), axes_for(ax)
    ax.hlines(places, *ends, color="C0", linewidth=2, alpha=0.6)
    ax.plot(centres[chosen], places, "o", color="C0", markersize=4)
    if table is not None:
        prior = table.model
        line = _average_quantiles(prior.expand(1), [0.5]) if hurdle else prior.belief.mean
        ax.axvline(line.item(), color="0.5", linestyle="--")
    ax.set_yticks(places, texts, parse_math=False)
    subject, centre = ("average, zeros included: ", "median") if hurdle else ("", "mean")
    dashed = "" if table is None else f"; dashed: prior {centre}"
    ax.set_xlabel(f"{subject}{centre} and {mass * 100:g}% interval{dashed}")
    return ax


def _average_quantiles(model: HurdleModel, levels: list[float]) -> np.ndarray:
    """Of the mean of x, with a row for each level. Its own mean is often infinite."""

    def of_piece(piece: HurdleModel) -> np.ndarray:
        draws = fetched(compared_draws(piece, jax.random.key(0), _DRAWS))
        return np.quantile(draws, levels, -1, method="inverted_cdf").T

    if not len(model):
        return np.empty((len(levels), 0))
    return in_pieces(of_piece, fetched(model.expand(model.batch_shape)), _DRAWS).T


def shrinkage(
    model: Model | PosteriorTable, stats: Statistics | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each group's own estimate and its posterior mean, against how much data it has.

    It takes a prior and statistics, or a table, and shows at most 5,000 groups.
    """
    model, stats = _with_statistics(model, stats)
    prior, ax = scalar_belief("The prior", model, 0), axes_for(ax)
    stats = stats.reshape(-1)
    stats = stats[np.random.default_rng(0).permutation(len(stats))[:_MOST_POINTS]]
    sizes = np.asarray(model.belief.data_size(flat_increment(model, stats)))
    used = sizes > 0
    raw, mean = (
        np.asarray(x)[used]
        for x in (model.maximum_likelihood(stats), model.update(stats).belief.mean)
    )
    few = used.sum() <= 200
    if few:
        ax.vlines(sizes[used], raw, mean, color="0.8", linewidth=1, zorder=1)
    style: dict[str, Any] = {"s": 16 if few else 5, "alpha": 1 if few else 0.5, "linewidths": 0}
    ax.scatter(sizes[used], raw, color="0.6", label="own estimate", **style)
    ax.scatter(sizes[used], mean, color="C0", label="posterior mean", **style)
    ax.axhline(float(prior.mean), color="0.3", linestyle="--", linewidth=1, label="prior mean")
    ax.set(xscale="log", xlabel="amount of data", ylabel="estimate")
    ax.legend(markerscale=1 if few else 2.5)
    return ax


def evidence_surface(
    model: Model | PosteriorTable,
    stats: Statistics | None = None,
    *,
    fields: tuple[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The total log evidence over two fields of the prior, about the values that it has.

    It takes a prior, usually a fitted one, and statistics, or a table. The fields are by default
    the belief's first two. The window spans about five standard errors each way.
    """
    model, stats = _with_statistics(model, stats)
    belief = model.belief
    known = [name for name in searchable(belief) if getattr(belief, name, np.empty(0)).shape == ()]
    names = list(known[:2] if fields is None else fields)
    if len(set(names)) != 2 or not set(names) <= set(known):
        raise ValueError(f"fields must be two of the prior's single numbers, {known}, not {names}.")
    charts = [belief.chart(name) for name in names]

    def evidence(free: Array, stats: Statistics) -> Array:
        values = {
            name: chart.bound(free[i])
            for i, (name, chart) in enumerate(zip(names, charts, strict=True))
        }
        return model._replace(belief=belief._replace(**values)).log_evidence(stats).sum()

    centre = jnp.stack(
        [chart.free(getattr(belief, name)) for name, chart in zip(names, charts, strict=True)]
    )
    is_log = np.array([chart.is_log(()) for chart in charts], bool)
    with np.errstate(all="ignore"):
        errors = np.sqrt(
            np.linalg.pinv(-np.asarray(jax.jit(jax.hessian(evidence))(centre, stats))).diagonal()
        )
    reach = np.where(
        is_log, np.fmin(5 * errors, 3), np.where(errors > 0, 5 * errors, 1 + abs(centre))
    )
    lines = np.linspace(centre - reach, centre + reach, _SURFACE_POINTS).T
    points = np.stack(np.meshgrid(*lines), -1).reshape(-1, 2)
    heights = jax.jit(lambda points, stats: jax.lax.map(lambda p: evidence(p, stats), points))(
        points, stats
    )
    below = np.asarray(heights - jnp.nanmax(heights)).reshape(_SURFACE_POINTS, -1)

    ax, levels = axes_for(ax), [-50, -20, -10, -5, -3, -1, 0]
    colours = mpl.colormaps["Blues"](np.linspace(0.1, 0.95, len(levels) - 1))
    bands = ax.contourf(
        *(chart.bound(line) for chart, line in zip(charts, lines, strict=True)),
        below,
        levels,
        colors=colours,
    )
    ax.figure.colorbar(bands, ax=ax, label="log evidence, less its highest")
    ax.plot(*(getattr(belief, name) for name in names), "+", color="C1", markersize=10)
    scales = np.where(is_log & (reach > 1), "log", "linear")
    ax.set(xlabel=names[0], ylabel=names[1], xscale=scales[0], yscale=scales[1])
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(ticker.NullFormatter())
    return ax


def _with_statistics(model: Any, stats: Any) -> tuple[Any, Any]:
    if isinstance(model, PosteriorTable):
        return model.model, model.statistics
    if not isinstance(model, Model) or model.belief.batch_shape:
        raise TypeError("Pass a table, or a model with one prior and its statistics.")
    model.check_statistics(stats)
    return model, stats
