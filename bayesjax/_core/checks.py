"""Supports, and the errors that name a value outside one.

Each test is written once, with operators that NumPy and JAX share: a kernel runs it to learn
whether anything is wrong, and the host runs it again to say what.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, device_put, dtypes, random
from jax.core import eval_context

from bayesjax._core import charts
from bayesjax._core.arrays import (
    AnyArray,
    Data,
    Shape,
    aligned_empty,
    as_array,
    element,
    is_traced,
    value_at,
)
from bayesjax._core.devices import fetched, is_set
from bayesjax._core.kernels import jit_with
from bayesjax._core.precision import float_type

_WORTH_ALIGNING, _COPIED_AT_ONCE = 2**12, 2**15


class Support(NamedTuple):
    """A set of allowed values.

    Attributes:
        description: completes "x must be …".
        contains: the elementwise test. NaN fails it.
        example: a harmless member, which stands in for masked values.
        chart: how `fit` searches the set; None for one that it cannot, such as whole numbers.
        is_interval: whether testing the least and the greatest of many values tests them all.
    """

    description: str
    contains: Callable[[Any], Any]
    example: float
    chart: charts.Chart | None = None
    is_interval: bool = False


@functools.lru_cache  # a kernel is compiled for each test
def whole_numbers_below(limit: int, description: str) -> Support:
    """The integers 0, 1, …, limit − 1, in an array of any type."""
    bound = limit if limit < 2**31 else float(limit)
    return Support(description, lambda x: (x >= 0) & (x < bound) & (x == x.round()), 0)


def _limits(power: float = 1) -> tuple[float, float]:
    """The range of positive floats, to a power. XLA reads subnormal numbers as zero."""
    info = np.finfo(float_type())
    return float(info.tiny) ** power, float(info.max) ** power


def _between(x: Any, low: float, high: float) -> Any:
    return (x >= low) & (x <= high)


_interval = functools.partial(Support, is_interval=True)

NUMBER = _interval("a number", lambda x: x == x, 0)
FINITE = _interval("finite", lambda x: abs(x * 1.0) <= _limits()[1], 0, charts.LINE)
REAL = _interval(
    "finite, with a finite square", lambda x: abs(x * 1.0) <= _limits(0.5)[1], 0, charts.LINE
)
POSITIVE = _interval("positive and finite", lambda x: _between(x, *_limits()), 1, charts.HALF_LINE)
SCALE = _interval(
    "positive, with a finite, non-zero square",
    lambda x: _between(x, *_limits(0.5)),
    1,
    charts.HALF_LINE,
)
NON_NEGATIVE = _interval(
    "finite and not negative", lambda x: _between(x, 0, _limits()[1]), 1, charts.HALF_LINE
)
PROBABILITY = _interval(
    "a probability from 0 to 1", lambda x: _between(x, 0, 1), 0, charts.UNIT_INTERVAL
)
OPEN_PROBABILITY = _interval(
    "strictly between 0 and 1", lambda x: POSITIVE.contains(x) & (x < 1), 0.5
)
BINARY = whole_numbers_below(2, "0 or 1 (False or True)")
COUNT = whole_numbers_below(2**53, "a whole number from 0 to 2**53 - 1")


def require(ok: Any, name: str, values: AnyArray, requirement: str, remedy: str = "") -> None:
    """Raises a `ValueError` about the first element of `values` at which `ok` is false."""
    with eval_context():  # known arrays are checked now, even under a caller's jit
        if is_set(ok.all()):
            return
        first, passes = map(int, fetched((ok.argmin(), ok.sum())))
        index = tuple(map(int, np.unravel_index(first, ok.shape)[: values.ndim]))
        found = " ".join(str(value_at(values, index)).split())
    failures = ok.size - passes
    others = f" ({failures - 1} more like it)" if failures > 1 else ""
    raise ValueError(
        f"{name} must be {requirement}, but {element(name, index)} = {found}{others}. "
        f"{remedy}".rstrip()
    )


def demanded(ok: Any, name: str, values: Array, requirement: str, remedy: str = "") -> Array:
    """`values`, if `ok` holds along their leading axes. If not it raises, or if traced is NaN."""
    if is_traced(ok) or is_traced(values):
        return spoil(values, ~ok)
    require(ok if isinstance(ok, Array) else np.asarray(ok), name, values, requirement, remedy)
    return values


def checked(name: str, value: Data, support: Support) -> Array:
    """`value` as a float array of our own. Outside `support` it raises, or if traced is NaN."""
    array = checked_argument(name, value, support)
    if isinstance(array, Array):
        # Its owner may donate it, or if another library lent it, change it.
        return array if is_traced(array) else jnp.copy(array)
    return device_put(array)


def checked_argument(name: str, value: Data, support: Support) -> Any:
    """As `checked`, but perhaps still in NumPy, which a kernel accepts more quickly."""
    array = as_array(name, value)
    if is_traced(array):
        floats = jnp.asarray(array).astype(float_type())
        return spoil(floats, ~support.contains(floats))
    if isinstance(array, Array):
        with eval_context():
            floats = array.astype(float_type())
            if not is_set(_all_within(support.contains, floats)):
                require(support.contains(floats), name, array, support.description)
        return floats
    # Always a copy: JAX may share a NumPy array's memory, which its owner can still change.
    with np.errstate(over="ignore"):
        if array.size <= _WORTH_ALIGNING:
            own: Any = array.astype(float_type())
        else:
            own = aligned_empty(array.shape, float_type())
            if not support.is_interval:
                own[...] = array
            elif support.contains(_copy_finding_extremes(array, own)).all():
                return own
    require(support.contains(own), name, array, support.description)
    return own


@jit_with(static=(0,))
def _all_within(contains: Callable[[Array], Array], values: Array) -> Array:
    return contains(values).all()


def _copy_finding_extremes(array: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Fills `own`, and returns the least and greatest of each part, found while it is cached."""
    step, extremes = max(1, _COPIED_AT_ONCE * len(array) // array.size), []
    for start in range(0, len(array), step):
        part = own[start : start + step]
        part[...] = array[start : start + step]
        extremes += [part.min(), part.max()]
    return np.array(extremes)


def checked_key(key: Any) -> Array:
    """One JAX random key, typed or in the older form of raw integers."""
    dtype, shape = getattr(key, "dtype", None), getattr(key, "shape", None)
    if isinstance(key, Array | np.ndarray):
        if dtypes.issubdtype(key.dtype, dtypes.prng_key) and shape == ():
            return cast(Array, key)
        if dtype == np.uint32 and key.ndim == 1:
            return random.wrap_key_data(jnp.asarray(key))
    found = f"an array of {dtype} with shape {shape}" if shape else repr(key)
    raise TypeError(f"key must be one JAX random key, such as jax.random.key(0), not {found}.")


def checked_shape(name: str, shape: int | Sequence[int]) -> Shape:
    """A shape, given as one length or several."""
    try:
        lengths = tuple(map(operator.index, np.atleast_1d(shape)))
    except TypeError:
        raise TypeError(f"{name} must be fixed whole numbers, not {shape!r}.") from None
    if any(length < 0 for length in lengths):
        raise ValueError(f"{name} must not be negative, but is {shape}.")
    return lengths


def broadcast_shape(**shapes: Shape) -> Shape:
    """The shape that the named values broadcast to, by NumPy's rules."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"These shapes do not broadcast: {shapes}.") from None


def spoil(values: Array, bad: Array) -> Array:
    """NaN wherever `bad`, which covers the leading axes, is true. Kernels cannot raise."""
    return values * jnp.where(pad_axes(bad, values.ndim), jnp.nan, 1.0)


def pad_axes(values: Any, ndim: int) -> Any:
    """Appends axes of length 1, so that `values` lines up with the leading axes of another."""
    return values.reshape(values.shape + (1,) * (ndim - values.ndim))


def common_batch_shape(**shapes: Shape) -> Shape:
    """The one batch shape that the named values share, some of them perhaps having none."""
    batched = {shape for shape in shapes.values() if shape}
    if len(batched) > 1:
        found = " and ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(
            f"Batch shapes must be equal, or one must be (), but {found}. "
            "Use expand(shape) to broadcast on purpose, or num_groups= to fix the number of groups."
        )
    return batched.pop() if batched else ()
