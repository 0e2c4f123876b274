"""Lends a NumPy array to a kernel without copying it.

XLA's CPU backend reads a NumPy array in place only if it starts on a 64-byte boundary, which
NumPy does not promise; copying costs as much as the update that follows. So a kernel is given
a window that opens at the boundary just before the data, and the offset at which to read.
"""

import dataclasses
import math
import mmap
from typing import Self

import jax
import numpy as np
from jax import Array, lax
from numpy.lib.stride_tricks import as_strided

from bayesjax._core.arrays import Shape

_ALIGNMENT = 64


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
        length = math.prod(shape) + _ALIGNMENT // dtype.itemsize
        if array.shape == shape and array.dtype == dtype and _can_lend(array):
            start = array.ctypes.data % _ALIGNMENT // dtype.itemsize
            boundary = as_strided(array, (start + 1,), (-dtype.itemsize,))[start:]
            return cls(as_strided(boundary, (length,), (dtype.itemsize,)), np.int32(start), shape)
        memory = np.empty(length * dtype.itemsize + _ALIGNMENT, np.uint8)
        buffer = memory[-memory.ctypes.data % _ALIGNMENT :][: length * dtype.itemsize].view(dtype)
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


def _can_lend(array: np.ndarray) -> bool:
    """Whether the window's margins, which no result uses, lie on the array's own memory pages."""
    last_byte = array.ctypes.data + array.nbytes - 1
    window_end = last_byte + _ALIGNMENT - array.ctypes.data % _ALIGNMENT
    same_page = last_byte // mmap.PAGESIZE == window_end // mmap.PAGESIZE
    return array.size > 0 and array.flags.c_contiguous and array.flags.aligned and same_page
