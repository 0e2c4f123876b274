"""A table of a Dask frame: one for each partition, merged in a tree by Dask's own scheduler."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from bayesjax.frames import Source

_FAN_IN = 8


def table_of_partitions(
    empty: Any, frame: Any, names: Sequence[str], sources: Mapping[str, Source]
) -> Any:
    """No task changes its input, so Dask can run again those of a worker that dies."""
    import dask

    update = functools.partial(type(empty).update, empty, **sources)
    tables = list(
        map(dask.delayed(update, name="statistics", pure=False), frame[list(names)].to_delayed())
    )
    while len(tables) > 1:
        tables = [
            dask.delayed(_merged)(*tables[i : i + _FAN_IN]) for i in range(0, len(tables), _FAN_IN)
        ]
    return tables[0].compute()


def _merged(first: Any, *others: Any) -> Any:
    return first.merge(*others)
