"""Pictures of the density of one belief, or of a few."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from bayesjax.families import Dirichlet
from bayesjax.laws import Circular
from bayesjax.plots.arguments import axes_for, label_list, scalar_belief

_CURVE_POINTS, _SIMPLEX_POINTS = 400, 90


def prior_and_posterior(
    prior: Any, posterior: Any, *, mass: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The two densities, with the posterior's central interval shaded."""
    prior, posterior = scalar_belief("prior", prior, 0), scalar_belief("posterior", posterior, 0)
    ax, (lower, upper) = axes_for(ax), map(float, posterior.interval(mass))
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
    listed = beliefs if isinstance(beliefs, list | tuple) else scalar_belief("beliefs", beliefs, 1)
    each = [scalar_belief("Each of beliefs", belief, 0) for belief in listed]
    texts, ax, x = label_list(labels, len(each)), axes_for(ax), _grid(each)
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
    texts, ax = label_list(labels, 3), axes_for(ax)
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
            (corner[0], corner[1]),
            (0, 10 * side),
            textcoords="offset points",
            ha="center",
            va="center",
            parse_math=False,
        )
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    ax.set_axis_off()
    return ax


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
