"""Turns whatever a user holds into a numeric array, without losing or inventing a value."""

import decimal
import math
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax._core.devices import fetched
from bayesjax._core.kernels import jit
from bayesjax._core.precision import integer_type

type Data = Any
"""A number, a nested list, a NumPy or JAX array, or a column of any frame library."""

type AnyArray = np.ndarray | jax.Array
type Shape = tuple[int, ...]

ALIGNMENT = 64

_READY = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "u1", "u2", "f4", "f8"]))


def is_traced(value: object) -> bool:
    """Whether `value` stands for an array inside `jit`, `grad`, `vmap` or `scan`."""
    return isinstance(value, jax.core.Tracer)


def is_known(*trees: Any) -> bool:
    """Whether nothing in `trees` is traced."""
    return not any(map(is_traced, jax.tree.leaves(trees)))


def namespace(*trees: Any) -> Any:
    """NumPy, which compiles nothing, unless some array in `trees` is traced."""
    return np if is_known(*trees) else jnp


def as_array(name: str, value: Data) -> AnyArray:
    """A real-valued array, copied only where its type demands it. Nulls become NaN.

    Raises:
        TypeError: for text, dates, complex numbers and other things that are not real numbers.
        ValueError: for ragged input, or integers that JAX's integer type cannot hold.
    """
    if type(value) is not np.ndarray:
        value = _convert(name, value)
    if value.dtype in _READY or value.dtype == integer_type():
        return value
    if value.dtype.kind == "O":
        return _from_objects(name, value)
    if value.dtype.kind in "iu":
        if is_traced(value) or (isinstance(value, jax.Array) and integer_type() == np.int64):
            return value
        return _fitting_integers(name, np.asarray(value))
    if jnp.issubdtype(value.dtype, jnp.floating):
        return value.astype(np.float32 if value.dtype.itemsize <= 4 else np.float64)
    example = f" such as {value.flat[0]!r}" if isinstance(value, np.ndarray) and value.size else ""
    raise _not_numbers(name, f"it holds {value.dtype} values{example}")


def aligned_empty(shape: Shape, dtype: np.dtype) -> np.ndarray:
    """An unfilled array that XLA's CPU backend can read in place."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def value_at(array: AnyArray, index: Shape) -> Any:
    """One element, or one row, on the host."""
    if not isinstance(array, jax.Array):
        return array[index]
    return fetched(_element_at(array, index))


@jit
def _element_at(array: jax.Array, index: Shape) -> jax.Array:
    return array[index]


def element(name: str, index: Shape) -> str:
    """How a message names one element: `x[3, 1]`, or `x` for a scalar."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _convert(name: str, value: Data) -> AnyArray:
    if isinstance(value, jax.Array):
        return value
    if hasattr(value, "__dlpack__") and not _is_on_host(value):
        with jax.enable_x64(True):  # or 32-bit mode would round it unseen
            lent = jax.dlpack.from_dlpack(_compact(value))
        fits = jax.dtypes.canonicalize_dtype(lent.dtype) == lent.dtype
        return lent if fits else fetched(lent)
    if hasattr(value, "event_shape"):
        raise TypeError(
            f"{name} must hold real numbers, not be a {type(value).__name__}. To observe a "
            "distribution or a Summary, use the model's expected_statistics()."
        )
    if np.ma.is_masked(value):
        return as_array(name, np.where(value.mask, np.nan, as_array(name, value.data)))
    try:
        return np.asarray(value)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def _is_on_host(value: Data) -> bool:
    """Whether NumPy can read it, as it cannot a CuPy array or a PyTorch tensor on a GPU."""
    return hasattr(value, "__array__") and "cuda" not in str(getattr(value, "device", "")).lower()


def _compact(value: Data) -> Data:
    """XLA takes no gaps between elements, as a column of a matrix has, so those are copied."""
    if hasattr(value, "contiguous"):  # PyTorch
        return value.contiguous()
    return value if getattr(getattr(value, "flags", None), "c_contiguous", True) else value.copy()


def _from_objects(name: str, values: np.ndarray) -> np.ndarray:
    floats = np.full(values.shape, np.nan)
    for index, value in np.ndenumerate(values):
        if isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
            try:
                floats[index] = value
            except OverflowError:
                raise ValueError(f"{element(name, index)} is too large for a float.") from None
        elif value is not None and str(value) != "<NA>":  # pandas' null, without importing pandas
            raise _not_numbers(name, f"{element(name, index)} is {value!r}")
    return floats


def _fitting_integers(name: str, values: np.ndarray) -> np.ndarray:
    limits = np.iinfo(integer_type())
    if (
        limits.bits == 32
        and values.size
        and (values.min() < limits.min or values.max() > limits.max)
    ):
        index = tuple(np.argwhere((values < limits.min) | (values > limits.max))[0].tolist())
        raise ValueError(
            f"{element(name, index)} = {values[index]} does not fit in 32 bits. "
            "Unset JAX_ENABLE_X64 to compute in 64 bits."
        )
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _not_numbers(name: str, finding: str) -> TypeError:
    coding = "; for labels and keys, np.unique(keys, return_inverse=True) gives integer codes"
    remedy = coding if name in ("x", "groups", "segments") else ""
    return TypeError(f"{name} must hold real numbers, but {finding}. Convert it first{remedy}.")
