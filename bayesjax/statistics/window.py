"""Lends a NumPy array to a kernel without copying it.

XLA's CPU backend reads a NumPy array in place only if it starts on a 64-byte boundary, which
NumPy does not promise; copying costs as much as the update that follows. So a kernel is given
a window that opens at the boundary just before the data, and the offset at which to read.
"""

import dataclasses
import math
import mmap
from types import SimpleNamespace
from typing import Self

import jax
import numpy as np
from jax import Array, lax

from bayesjax._core.arrays import ALIGNMENT, Shape, aligned_empty


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Window:
    """An array of `shape` that lies `start` elements into the flat, aligned `buffer`."""

    buffer: np.ndarray
    start: np.int32
    shape: Shape = dataclasses.field(metadata={"static": True})

    @classmethod
    def over(cls, array: np.ndarray, rows: int) -> Self:
        """A window of `rows` rows that begins with `array`. Any further rows hold garbage."""
        shape = (rows, *array.shape[1:])
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        length = math.prod(shape) + ALIGNMENT // dtype.itemsize
        if array.shape == shape and array.dtype == dtype and array.flags.c_contiguous:
            address = array.ctypes.data
            start, misfit = divmod(address % ALIGNMENT, dtype.itemsize)
            boundary = address - address % ALIGNMENT
            # The margins, which no result uses, must lie on the array's own memory pages.
            ends = (address + array.nbytes - 1, boundary + length * dtype.itemsize - 1)
            if array.size and not misfit and len({end // mmap.PAGESIZE for end in ends}) == 1:
                view = {"data": (boundary, True), "shape": (length,), "typestr": dtype.str}
                lender = SimpleNamespace(__array_interface__=view, keep_alive=array)
                return cls(np.asarray(lender), np.int32(start), shape)
        buffer = aligned_empty((length,), dtype)
        np.copyto(buffer[: array.size].reshape(array.shape), array, casting="unsafe")
        return cls(buffer, np.int32(0), shape)

    def read(self, first: Array | int, count: int) -> Array:
        """Inside a kernel: `count` rows, from row `first`."""
        row = self.shape[1:]
        start = self.start + first * math.prod(row)
        flat = lax.dynamic_slice_in_dim(
            self.buffer, start, count * math.prod(row), allow_negative_indices=False
        )
        return flat.reshape(count, *row)
