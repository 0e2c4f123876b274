"""What a site learns from the handlers around it: plates, masks, scales and requests."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import numpyro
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


def site_scale() -> Any:
    """What subsampling and `scale` handlers will multiply a site by."""
    scales = [h.scale for h in _PYRO_STACK if isinstance(h, numpyro.handlers.scale)]
    return math.prod([*scales, *(plate.size / plate.subsample_size for plate in plates())])


class Request(numpyro.primitives.Messenger):
    """Asks the sites within for a by-product. As deterministic sites, those pass through `scan`."""

    suffix: ClassVar[str]

    @classmethod
    def answer(cls, name: str, compute: Callable[[], Any]) -> None:
        """Records `compute()` for the site `name`, if this kind of request is in force."""
        if any(isinstance(handler, cls) for handler in _PYRO_STACK):
            numpyro.deterministic(name + cls.suffix, compute())

    @classmethod
    def answers(cls, trace: dict[str, Any]) -> dict[str, Any]:
        """The by-products in a trace, by the names of their sites."""
        found = [name for name in trace if name.endswith(cls.suffix)]
        return {name.removesuffix(cls.suffix): trace[name]["value"] for name in found}
