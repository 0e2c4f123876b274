"""A factor whose shape is checked against the plates and the mask around it."""

from typing import Any

import numpy as np
import numpyro
from jax import Array
from numpyro.primitives import _PYRO_STACK

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import broadcast_shape


def plates() -> list[numpyro.plate]:
    """The plates around this point. NumPyro tells a site only after its value is computed."""
    return [handler for handler in _PYRO_STACK if isinstance(handler, numpyro.plate)]


def site_mask() -> Any:
    """The mask of the handlers around this point, or None."""
    return numpyro.primitives.get_mask() if _PYRO_STACK else None


def require_counted_once(name: str, **parts: Shape) -> None:
    """Raises if a plate, the mask or a stray axis would repeat the terms of these parts."""
    shape = broadcast_shape(**parts)
    for plate in plates():
        size, found = plate.subsample_size, shape[plate.dim] if len(shape) >= -plate.dim else 1
        if found != size:
            raise ValueError(
                f"Site {name!r} has shape {shape}, but plate {plate.name!r} needs length {size} on "
                f"axis {plate.dim}, or it would count terms more than once. Give the site one "
                "value for each element of the plate or of its subsample, or move it outside."
            )
    mask = np.shape(site_mask())
    if broadcast_shape(site=shape, mask=mask) != shape:
        raise ValueError(f"Site {name!r} has shape {shape}, which a mask of shape {mask} repeats.")
    declared = {plate.dim for plate in plates()}
    stray = [axis for axis in range(-len(shape), 0) if shape[axis] > 1 and axis not in declared]
    if stray and shape not in parts.values():
        raise ValueError(
            f"Site {name!r} would pair every element with every other: its parts have shapes "
            f"{parts}. If that is meant, declare a plate for each axis."
        )


def factor(name: str, value: Array, **notes: Any) -> None:
    """`numpyro.factor`, with `notes` left in the site's `infer` for whoever reads the trace."""
    with numpyro.handlers.infer_config(config_fn=lambda _: notes):
        numpyro.factor(name, value)
