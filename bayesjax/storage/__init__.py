"""`save` and `load`: one NPZ file with a JSON header, and no pickle."""

import os
from typing import Any

from bayesjax.storage.archive import read_archive, write_archive
from bayesjax.storage.values import Reader, Writer

__all__ = ["load", "save"]


def save(path: str | os.PathLike[str], value: Any) -> None:
    """Writes a belief, model, statistics, fit result, network or table, or lists and dicts of them.

    The file is written beside `path` and then renamed, so `path` is always whole.

    Raises:
        TypeError: for a value that the format cannot hold. Nothing is written.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"save takes the path first, then the value, but got a {type(path).__name__}."
        )
    writer = Writer()
    write_archive(path, writer.encoded(value), writer.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The value that `save` wrote, bit for bit.

    It runs and imports nothing that the file names, so a class of your own must be defined first.

    Raises:
        ValueError: for a file that is truncated, altered, not ours, or from a newer release.
    """
    description, arrays, version = read_archive(path)
    try:
        return Reader(arrays, version).decoded(description)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(
            f"{path} does not describe a value that can be loaded: {error!r}."
        ) from None
