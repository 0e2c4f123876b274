"""Float64 by default, and widening before arithmetic."""

import contextlib
import os
from collections.abc import Iterator

import jax
import numpy as np


def default_to_float64() -> None:
    """Turns on JAX's 64-bit types, unless the user has chosen through `JAX_ENABLE_X64`."""
    if "JAX_ENABLE_X64" not in os.environ:
        jax.config.update("jax_enable_x64", True)


def float_type() -> np.dtype:
    """The type of every hyperparameter and statistic."""
    return jax.dtypes.canonicalize_dtype(np.float64)


def integer_type() -> np.dtype:
    """The widest integer type that JAX allows."""
    return jax.dtypes.canonicalize_dtype(np.int64)


def widen(values: jax.Array) -> jax.Array:
    """Casts to the widest integer type that holds it, else to floats."""
    fits = values.dtype.kind in "biu" and np.can_cast(values.dtype, integer_type())
    return values.astype(integer_type() if fits else float_type())


@contextlib.contextmanager
def full_products() -> Iterator[None]:
    """Matrix products with every digit. By default, a GPU keeps about three of a float32.

    Kernels are traced within it. A derivative rule is traced later, so it must ask for itself.
    """
    with jax.default_matmul_precision("highest"):
        yield
