"""Statistics merged over the processes that `jax.distributed` joins."""

import functools
import operator
import zlib
from typing import Any

import jax
import numpy as np


def sum_over_processes(stats: Any) -> Any:
    """The sum of every process's `stats`, the same to the last bit in each of them.

    Every process calls it, with statistics of its own rows for the same groups. They may have any
    number of rows. In a single process it returns `stats`.
    """
    from jax.experimental.multihost_utils import process_allgather

    if jax.process_count() == 1:
        return stats
    # A mismatch would otherwise stall or crash the exchange.
    layout = type(stats).__name__, [np.shape(leaf) for leaf in jax.tree.leaves(stats)]
    layouts = process_allgather(np.uint32(zlib.crc32(repr(layout).encode())))
    if len(set(layouts.tolist())) > 1:
        raise ValueError(
            f"The processes' statistics differ in type or shape; here they are {layout}. Give "
            "every process the same model and the same num_groups=."
        )
    each = process_allgather(stats)
    parts = (jax.tree.map(operator.itemgetter(i), each) for i in range(jax.process_count()))
    return functools.reduce(operator.add, parts)
