"""A picture of data beside simulations of them."""

import jax
import numpy as np
from jax import Array
from matplotlib.axes import Axes

from bayesjax._core.arrays import Data, as_array
from bayesjax._core.checks import checked_key
from bayesjax.frames import null_rows
from bayesjax.models import Model
from bayesjax.plots.arguments import axes_for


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
    ax, observed = axes_for(ax), np.histogram(x, edges)[0]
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
