"""What every picture takes: axes, beliefs and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesjax.laws import Density
from bayesjax.models import Model


def axes_for(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def scalar_belief(name: str, value: Any, batch_ndim: int) -> Any:
    """The belief in `value`, which must be about one number."""
    belief = value.belief if isinstance(value, Model) else value
    if not isinstance(belief, Density) or belief._value_shapes != [()]:
        raise TypeError(
            f"{name} must be a belief about one number, not a {type(belief).__name__}. Of a joint "
            "belief, pass one marginal()."
        )
    return with_batch_axes(name, belief, batch_ndim)


def with_batch_axes(name: str, belief: Any, batch_ndim: int) -> Any:
    if len(belief.batch_shape) != batch_ndim:
        wanted = "one batch axis" if batch_ndim else "no batch shape"
        raise ValueError(f"{name} must have {wanted}, but has batch shape {belief.batch_shape}.")
    return belief


def label_list(labels: Sequence[Any] | None, count: int, chosen: Any = slice(None)) -> list[str]:
    listed = np.arange(count) if labels is None else np.fromiter(labels, object)
    if len(listed) != count:
        raise ValueError(f"labels needs {count:,} entries, but has {len(listed):,}.")
    return list(map(str, listed[chosen]))
