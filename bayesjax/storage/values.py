"""Values to and from a description in JSON, with their arrays set aside.

Text, integers, booleans and None stand for themselves. Anything else is `{tag: [parts]}`.
"""

from typing import Any

import jax
import numpy as np

from bayesjax._core.arrays import is_traced
from bayesjax._core.devices import fetched
from bayesjax._core.precision import float_type
from bayesjax.storage.classes import BATCHED, class_name, named_class
from bayesjax.storage.migrations import upgraded
from bayesjax.storage.records import RECORDS
from bayesjax.storage.scalars import CODECS

_PLAIN = {str, int, bool, type(None)}
_BY_NAME = CODECS | RECORDS


class Writer:
    """Describes values, and gathers their arrays."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encoded(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if is_traced(value):
            raise TypeError("A traced value cannot be saved. Call save outside jit.")
        if kind is np.ndarray and value.dtype.kind == "O" and value.ndim == 1:
            return {"objects": self._each(value.tolist())}
        if kind is np.ndarray or isinstance(value, jax.Array | np.generic):
            return self._array(value)
        if kind in (list, tuple):
            return {kind.__name__: self._each(value)}
        if kind is dict:
            return {"dict": self._each([*value, *value.values()])}
        if isinstance(value, BATCHED):
            return {"batched": [class_name(kind), self.encoded(dict(vars(value)))]}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return {"named": [class_name(kind), self.encoded(value._asdict())]}
        if kind.__name__ in _BY_NAME:
            return {kind.__name__: self._each(_BY_NAME[kind.__name__].parts(value))}
        raise TypeError(
            f"A {kind.__name__} cannot be saved. A file holds beliefs, models, statistics, fit "
            "results, networks and tables, with arrays, numbers, text, dates, lists and dicts."
        )

    def _each(self, values: Any) -> list[Any]:
        return list(values) if set(map(type, values)) <= _PLAIN else list(map(self.encoded, values))

    def _array(self, value: Any) -> Any:
        if not isinstance(value.dtype, np.dtype) or value.dtype.kind not in "biufcMmUS":
            raise TypeError(f"An array of {value.dtype} cannot be saved.")
        self.arrays.append(np.asarray(fetched(value)))
        tag = "numpy" if isinstance(value, np.ndarray) else "scalar"
        return {"jax" if isinstance(value, jax.Array) else tag: [len(self.arrays) - 1]}


class Reader:
    """Rebuilds values from their descriptions."""

    def __init__(self, arrays: list[np.ndarray], version: int) -> None:
        self._arrays, self._version = arrays, version

    def decoded(self, description: Any) -> Any:
        if type(description) in _PLAIN:
            return description
        ((tag, parts),) = description.items()
        if tag in ("jax", "numpy", "scalar"):
            array = self._arrays[parts[0]]
            return _on_device(array) if tag == "jax" else array if tag == "numpy" else array[()]
        if tag in ("batched", "named"):
            return _instance(tag, parts[0], self.decoded(parts[1]), self._version)
        values = parts if set(map(type, parts)) <= _PLAIN else list(map(self.decoded, parts))
        if tag == "dict":
            return dict(zip(values[: len(values) // 2], values[len(values) // 2 :], strict=True))
        if tag == "objects":
            return np.fromiter(values, object, len(values))
        if tag in ("list", "tuple"):
            return values if tag == "list" else tuple(values)
        return _BY_NAME[tag].build(*values)


def _on_device(array: np.ndarray) -> jax.Array:
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        raise ValueError(
            f"The file holds {array.dtype} values, which 32-bit mode would round. Unset "
            "JAX_ENABLE_X64 to load it."
        )
    return jax.device_put(array)


def _instance(tag: str, name: Any, values: dict[str, Any], version: int) -> Any:
    kind = named_class(name, BATCHED if tag == "batched" else (tuple,))
    values = upgraded(kind, values, version)
    fields = tuple(kind.fields if tag == "batched" else kind._fields)
    if set(values) != set(fields):
        raise ValueError(
            f"The file's {kind.__name__} has the fields {list(values)}, not {list(fields)}."
        )
    if tag == "named":
        return tuple.__new__(kind, map(values.get, fields))
    # A belief saved in 32-bit mode is widened, which is exact.
    narrow = {k: v for k, v in values.items() if getattr(v, "dtype", None) == np.float32}
    return kind.unchecked(**values | {k: v.astype(float_type()) for k, v in narrow.items()})
