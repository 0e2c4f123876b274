"""Pictures of beliefs, tables and fits. They need matplotlib, which the `plots` extra installs.

Each function draws on `ax`, or on a new figure, and returns the Axes. Where one takes a belief, a
model will do. For a joint belief, pass one of its marginals.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib as mpl
import numpy as np
from jax import Array
from matplotlib import ticker
from matplotlib.axes import Axes

from bayesjax._core.arrays import Data, as_array
from bayesjax._core.checks import checked_key
from bayesjax.families import Dirichlet
from bayesjax.fitting.spaces import searchable
from bayesjax.frames import null_rows
from bayesjax.laws import Circular, Density
from bayesjax.models import Model
from bayesjax.models.base import flat_increment
from bayesjax.statistics import Statistics
from bayesjax.tables import PosteriorTable
from bayesjax.tables.display import label_texts

__all__ = [
    "evidence_surface",
    "predictive_check",
    "prior_and_posterior",
    "ranked_intervals",
    "sequence",
    "shrinkage",
    "simplex",
]

_CURVE_POINTS, _SURFACE_POINTS, _SIMPLEX_POINTS = 400, 40, 90
_MOST_POINTS = 5000


def prior_and_posterior(
    prior: Any, posterior: Any, *, mass: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The two densities, with the posterior's central interval shaded."""
    prior, posterior = _scalar("prior", prior, 0), _scalar("posterior", posterior, 0)
    ax, (lower, upper) = _axes(ax), map(float, posterior.interval(mass))
    x = _grid([prior, posterior], [lower, upper])
    before, after = _density(prior, x), _density(posterior, x)
    ax.plot(x, before, color="0.5", linestyle="--", label="prior")
    (line,) = ax.plot(x, after, label="posterior")
    inside = (x >= lower) & (x <= upper)
    ax.fill_between(
        x[inside],
        after[inside],
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label=f"{mass * 100:g}% interval",
    )
    ax.legend()
    return _as_densities(ax, [before, after])


def sequence(beliefs: Any, labels: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """The densities of a list or a batch of beliefs, from pale to dark."""
    listed = beliefs if isinstance(beliefs, list | tuple) else _scalar("beliefs", beliefs, 1)
    each = [_scalar("Each of beliefs", belief, 0) for belief in listed]
    texts, ax, x = _texts(labels, len(each)), _axes(ax), _grid(each)
    curves = [_density(belief, x) for belief in each]
    colours = mpl.colormaps["Blues"](np.linspace(0.35, 1, len(each)))
    lines = [
        ax.plot(x, curve, color=colour)[0] for curve, colour in zip(curves, colours, strict=True)
    ]
    named = np.unique(np.linspace(0, len(each) - 1, 8).round().astype(int))
    for text, index in zip(
        ax.legend([lines[i] for i in named], ["."] * len(named)).get_texts(), named, strict=True
    ):
        text.set(text=texts[index], parse_math=False)
    return _as_densities(ax, curves)


def simplex(belief: Any, labels: Sequence[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """The density of a Dirichlet over three categories, each of which has a corner."""
    belief = getattr(belief, "belief", belief)
    if not isinstance(belief, Dirichlet) or belief.concentration.shape != (3,):
        raise ValueError(f"belief must be one Dirichlet over three categories, not {belief!r}.")
    texts, ax = _texts(labels, 3), _axes(ax)
    corners = np.array([[0, 0], [1, 0], [0.5, math.sqrt(0.75)]])
    steps = np.array(
        [
            (i, j, _SIMPLEX_POINTS - i - j)
            for i in range(_SIMPLEX_POINTS + 1)
            for j in range(_SIMPLEX_POINTS + 1 - i)
        ]
    )
    # The grid covers the triangle that holds the mass, so that a sharp belief shows too.
    floor = np.asarray(belief.quantile(1e-6))
    points = floor + (1 - floor.sum()) * (steps + 0.05) / (_SIMPLEX_POINTS + 0.15)
    density = np.exp(np.asarray(belief.log_prob(points)))
    levels = np.linspace(0, np.quantile(density, 0.99) * 1.001, 13)
    x, y = (points @ corners).T
    ax.tricontourf(x, y, density, levels, cmap="Blues", extend="max")
    ax.fill(*corners.T, facecolor=mpl.colormaps["Blues"](0.04), zorder=0)
    ax.plot(*corners[[0, 1, 2, 0]].T, color="0.3", linewidth=1)
    ax.plot(*(np.asarray(belief.mean) @ corners), "+", color="C1")
    for text, corner, side in zip(texts, corners, (-1, -1, 1), strict=True):
        ax.annotate(
            text,
            corner,
            (0, 10 * side),
            textcoords="offset points",
            ha="center",
            va="center",
            parse_math=False,
        )
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    ax.set_axis_off()
    return ax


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
    """
    table = beliefs if isinstance(beliefs, PosteriorTable) else None
    beliefs = _scalar("beliefs", beliefs if table is None else table.posterior, 1)
    means, ax = np.asarray(beliefs.mean), _axes(ax)
    chosen = np.argsort(-means if top > 0 else means, stable=True)[: abs(top)]
    if table is not None and labels is None:
        columns = (label_texts(column.used()) for column in table._ledger.keys.labels(chosen))
        texts = list(map(" ".join, zip(*columns, strict=True)))
    else:
        texts = _texts(labels, len(means), chosen)
    places = -np.arange(len(chosen))
    ax.hlines(places, *beliefs[chosen].interval(mass), color="C0", linewidth=2, alpha=0.6)
    ax.plot(means[chosen], places, "o", color="C0", markersize=4)
    if table is not None:
        ax.axvline(float(table.model.belief.mean), color="0.5", linestyle="--")
    ax.set_yticks(places, texts, parse_math=False)
    ax.set_xlabel(
        f"mean and {mass * 100:g}% interval" + "; dashed: prior mean" * (table is not None)
    )
    return ax


def shrinkage(
    model: Model | PosteriorTable, stats: Statistics | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each group's own estimate and its posterior mean, against how much data it has.

    It takes a prior and statistics, or a table, and shows at most 5,000 groups.
    """
    model, stats = _with_statistics(model, stats)
    prior, ax = _scalar("The prior", model, 0), _axes(ax)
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

    ax, levels = _axes(ax), [-50, -20, -10, -5, -3, -1, 0]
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


def predictive_check(
    model: Model, x: Data, key: Array, *, draws: int = 200, ax: Axes | None = None, **columns: Data
) -> Axes:
    """A histogram of the data, over the range that 90% of simulated data sets give each bin.

    Args:
        model: one posterior for all the rows, or one for each, as a table's `lookup` gives.
        x: the rows, each one number. A row with a null is left out.
        key: a JAX random key.
        draws: how many data sets to simulate.
        ax: where to draw.
        **columns: the model's own columns, with a value for each row.
    """
    x = np.asarray(as_array("x", x), float)
    if (
        x.ndim != 1
        or model.schema.event_shape
        or model.batch_shape not in ((), x.shape)
        or np.isnan(x).all()
    ):
        raise ValueError(
            f"x must be a column of numbers, with one posterior or one for each row, but x has "
            f"shape {x.shape} and the model has batch shape {model.batch_shape}."
        )
    columns = {name: as_array(name, column) for name, column in columns.items()}
    if (missing := null_rows([x, *columns.values()])) is not None:
        x, model = x[~missing], model[~missing] if model.batch_shape else model
        columns = {name: c[~missing] if c.ndim else c for name, c in columns.items()}
    rows = 1 if model.batch_shape else len(x)

    def simulated(key: Array) -> np.ndarray:
        return np.asarray(model.sample_data(key, rows, **columns)).ravel()

    keys = jax.random.split(checked_key(key), draws)
    # The bins cover the data, and the bulk of the simulations however far away that lies.
    bulk = np.quantile([simulated(own) for own in keys[:9]], [0.1, 0.9], method="nearest")
    span = np.append(x, bulk[np.isfinite(bulk)])
    low, high = span.min(), span.max()
    if (span % 1 == 0).all():
        step = (high - low) // 30 + 1
        edges = np.arange(low - 2 * step, high + 3 * step, step) - 0.5
    else:
        edges = np.linspace(low - (high - low or 1) / 10, high + (high - low or 1) / 10, 25)
    lower, middle, upper = np.quantile(
        [np.histogram(simulated(own), edges)[0] for own in keys], [0.05, 0.5, 0.95], axis=0
    )
    ax, observed = _axes(ax), np.histogram(x, edges)[0]
    shown = observed + upper > 0
    ax.stairs(
        upper, edges, baseline=lower, fill=True, color="C0", alpha=0.3, label="90% of simulations"
    )
    ax.stairs(middle, edges, baseline=None, color="C0", label="their median")
    ax.plot(
        ((edges[1:] + edges[:-1]) / 2)[shown],
        observed[shown],
        "o",
        color="k",
        markersize=4,
        label="data",
    )
    ax.set(
        xlabel="x", ylabel="rows", xlim=(edges[:-1][shown][0], edges[1:][shown][-1]), ylim=(0, None)
    )
    ax.legend()
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def _scalar(name: str, value: Any, batch_ndim: int) -> Any:
    """The belief in `value`, which must be about one number."""
    belief = value.belief if isinstance(value, Model) else value
    if not isinstance(belief, Density) or belief._value_shapes != [()]:
        raise TypeError(
            f"{name} must be a belief about one number, not a {type(belief).__name__}. Of a joint "
            "belief, pass one marginal()."
        )
    if len(belief.batch_shape) != batch_ndim:
        wanted = "one batch axis" if batch_ndim else "no batch shape"
        raise ValueError(f"{name} must have {wanted}, but has batch shape {belief.batch_shape}.")
    return belief


def _with_statistics(model: Any, stats: Any) -> tuple[Any, Any]:
    if isinstance(model, PosteriorTable):
        return model.model, model.statistics
    if not isinstance(model, Model) or model.belief.batch_shape:
        raise TypeError("Pass a table, or a model with one prior and its statistics.")
    model.check_statistics(stats)
    return model, stats


def _texts(labels: Sequence[Any] | None, count: int, chosen: Any = slice(None)) -> list[str]:
    listed = np.arange(count) if labels is None else np.fromiter(labels, object)
    if len(listed) != count:
        raise ValueError(f"labels needs {count:,} entries, but has {len(listed):,}.")
    return list(map(str, listed[chosen]))


def _grid(beliefs: Sequence[Any], marks: Sequence[float] = ()) -> np.ndarray:
    """Points that resolve every belief, in a window in which the narrowest can still be seen."""
    ends, middles = (np.array([b.interval(mass) for b in beliefs]) for mass in (0.998, 0.5))
    narrowest = ends[np.nanargmin(np.diff(ends))]
    reach = 8 * max(np.ptp(narrowest), float(beliefs[0].is_discrete))
    if isinstance(beliefs[0], Circular):
        ends = narrowest.mean() + np.array([[-np.pi, np.pi]])
    else:
        # A belief is cut off only if it is vague, not if it merely lies elsewhere.
        vague = np.diff(middles)[:, 0] > reach
        centres = np.where(vague, narrowest.mean(), middles.mean(1))[:, None]
        ends = ends.clip(centres - reach, centres + reach)
    spans = [*ends, narrowest, (ends.min(), ends.max())]
    x = np.unique(
        [*marks, *np.concatenate([np.linspace(low, high, _CURVE_POINTS) for low, high in spans])]
    )
    return np.unique(x.round()) if beliefs[0].is_discrete else x


def _density(belief: Any, x: np.ndarray) -> np.ndarray:
    return np.exp(np.asarray(belief.log_prob(x)))


def _as_densities(ax: Axes, curves: list[np.ndarray]) -> Axes:
    """A density that has no bound at an edge must not flatten the others."""

    def height(curve: np.ndarray) -> float:
        peaks_inside = 0 < curve.argmax() < len(curve) - 1
        return curve.max() if peaks_inside else min(curve.max(), 3 * np.quantile(curve, 0.9))

    ax.set(xlabel="parameter", ylabel="density", ylim=(0, 1.08 * max(map(height, curves))))
    return ax
