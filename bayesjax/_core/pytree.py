"""The frozen, batched pytree that families, statistics and models all are."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Shape, as_array, is_known, is_traced
from bayesjax._core.charts import Chart
from bayesjax._core.checks import REAL, Support, checked, checked_shape, spoil
from bayesjax._core.devices import (
    broadcaster,
    fetched,
    is_resident,
    with_automatic_axes,
)
from bayesjax._core.kernels import jit
from bayesjax._core.precision import widen


class Field(NamedTuple):
    """The values that a field may take, and how many of its last axes make one value."""

    support: Support
    event_ndim: int


def field(support: Support = REAL, *, event_ndim: int = 0) -> Any:
    """Declares a field of a `Batched` class. It holds an array, another `Batched`, or None."""
    return Field(support, event_ndim)


class Batched:
    """An immutable pytree whose fields share leading batch axes, and which indexes over them."""

    fields: ClassVar[dict[str, Field]] = {}
    __array_ufunc__ = None  # stops NumPy from unpacking it as a sequence in arithmetic

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        declared = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        cls.fields = cls.fields | declared
        names = tuple(cls.fields)
        keys = [jax.tree_util.GetAttrKey(name) for name in names]

        def flatten(self: Batched) -> tuple[Any, None]:
            return self.__dict__.values(), None

        def unflatten(_: None, children: Any) -> Batched:
            # No checks: gradients, tracers and axis numbers are not valid hyperparameters.
            self = object.__new__(cls)
            self.__dict__.update(zip(names, children))  # noqa: B905 (a keyword slows every call)
            return self

        jax.tree_util.register_pytree_with_keys(
            cls, lambda self: (zip(keys, flatten(self)[0], strict=True), None), unflatten, flatten
        )

    @classmethod
    def unchecked(cls, **values: Any) -> Self:
        """Builds an instance from arrays that are known to be right. Absent fields are None."""
        self = object.__new__(cls)
        self.__dict__.update({name: values.get(name) for name in cls.fields})
        return self

    def _assign(self, **values: Any) -> None:
        """Checks each value against its field's support, and broadcasts them to one batch."""
        for name, (support, event_ndim) in self.fields.items():
            value = values[name]
            if not isinstance(value, Batched):
                value = checked(name, value, support)
                if value.ndim < event_ndim or 0 in value.shape[value.ndim - event_ndim :]:
                    raise ValueError(
                        f"{name} needs a non-empty last axis, but has shape {value.shape}."
                    )
            self.__dict__[name] = value
        shape = self.batch_shape

        def broadcast(array: Array, event: Shape) -> Array:
            whole = shape + event
            return array if array.shape == whole else broadcaster(self, shape)(array, whole)

        self.__dict__.update(vars(self._map(broadcast)))
        if not is_known(self):
            self.__dict__.update(vars(self.spoiled(~self.is_valid())))

    def _replace(self, **values: Any) -> Self:
        return self.unchecked(**vars(self) | values)

    def _map(self, function: Callable[[Array, Shape], Array], owned: int = 0) -> Self:
        """Applies `function(array, event_shape)` to every array, nested ones included.

        The last `owned` batch axes count as event axes, as a mixture's components do.
        """
        mapped: dict[str, Any] = {}
        for name, value in vars(self).items():
            event_ndim = self.fields[name].event_ndim + owned
            if isinstance(value, Batched):
                mapped[name] = value._map(function, event_ndim)
            elif value is not None:
                mapped[name] = function(value, jnp.shape(value)[jnp.ndim(value) - event_ndim :])
        return self.unchecked(**mapped)

    def chart(self, name: str) -> Chart | None:
        """How `fit` searches a field. It may depend on the fields before it."""
        return self.fields[name].support.chart

    @property
    def batch_shape(self) -> Shape:
        """The shape of the batch: one element for each independent problem."""
        shapes = {}
        for name, value in self.__dict__.items():
            if value is not None:
                shape = getattr(value, "batch_shape" if isinstance(value, Batched) else "shape", ())
                shapes[name] = shape[: len(shape) - self.fields[name].event_ndim]
        distinct = set(shapes.values())
        try:
            return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
        except ValueError:
            raise ValueError(f"The fields' batch shapes do not broadcast: {shapes}.") from None

    def is_valid(self) -> Array:
        """For each element of the batch, whether every field lies in its support."""
        flags = [
            (
                value.is_valid()
                if isinstance(value, Batched)
                else support.contains(jnp.asarray(value))
            ).all(tuple(range(-event_ndim, 0)))
            for value, (support, event_ndim) in zip(
                vars(self).values(), self.fields.values(), strict=True
            )
            if value is not None
        ]
        valid = functools.reduce(operator.and_, flags) if flags else jnp.array(True)
        # A reduction that is fused into a long formula stops it from vectorising.
        reduced = is_traced(valid) and any(field.event_ndim for field in self.fields.values())
        return jax.lax.optimization_barrier(valid) if reduced else valid

    def spoiled(self, bad: Array) -> Self:
        """A copy that is NaN in every field for the elements where `bad` is true."""
        return self._map(lambda array, _: spoil(array, bad))

    def expand(self, shape: int | Sequence[int]) -> Self:
        """Broadcasts to the batch shape `shape`."""
        target = checked_shape("shape", shape)
        own = self.batch_shape
        pairs = zip(own[::-1], target[::-1], strict=False)
        if len(own) > len(target) or any(size not in (1, wanted) for size, wanted in pairs):
            raise ValueError(f"Cannot expand batch shape {own} to {target}.")
        return self._map(lambda array, event: jnp.broadcast_to(array, target + event))

    def reshape(self, shape: int | Sequence[int]) -> Self:
        """The same elements in another batch shape. One length may be −1, as in NumPy."""
        target = np.broadcast_to(False, self.batch_shape).reshape(shape).shape

        def reshaped(whole: Self) -> Self:
            return whole._map(lambda array, event: array.reshape(target + event))

        return with_automatic_axes(reshaped, self.expand(self.batch_shape))

    def __getitem__(self, index: Any) -> Self:
        """Indexes the batch axes. An index out of range raises, or if traced gives NaN."""
        parts = index if isinstance(index, tuple) else (index,)
        parts = tuple(map(_as_index, parts))
        # JAX would clamp, so NumPy judges the index first, on an array that takes no memory.
        probe = tuple(map(_probe, parts))
        np.broadcast_to(False, self.batch_shape)[probe]

        try:
            np.broadcast_shapes(*map(np.shape, filter(_is_positions, parts)))
        except ValueError as error:
            raise IndexError(f"The index arrays do not broadcast: {error}") from None
        if all(map(_is_positions, parts)):
            return _selected_by_kernel(self, parts)

        def selected(whole: Self, arrays: dict[int, Array]) -> Self:
            return _selected(whole, tuple((dict(enumerate(parts)) | arrays).values()))

        arrays = {i: part for i, part in enumerate(parts) if isinstance(part, Array)}
        return with_automatic_axes(selected, self, arrays)

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError(f"This {type(self).__name__} has no batch axis.")
        return self.batch_shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> bool:
        return True

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one instead.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        parts = [
            f"{name}={_show(value)}" for name, value in vars(self).items() if value is not None
        ]
        flat = not any(isinstance(value, Batched) for value in vars(self).values())
        if flat and self.batch_shape:
            parts.append(f"batch_shape={self.batch_shape}")
        return f"{type(self).__name__}({', '.join(parts)})"


def _selected(whole: Any, at: tuple[Any, ...]) -> Any:
    return whole.expand(whole.batch_shape)._map(
        lambda array, event: array.at[at + (slice(None),) * len(event)].get(mode="fill")
    )


_selected_by_kernel = jit(_selected)


def _is_positions(part: Any) -> bool:
    return type(part) is int or (isinstance(part, np.ndarray | Array) and part.dtype.kind in "iu")


def _as_index(part: Any) -> Any:
    if hasattr(part, "__dlpack__") and not isinstance(part, np.ndarray | Array):
        part = as_array("index", part)
    if is_traced(part) or (is_resident(part) and part.dtype.kind == "i"):
        # JAX narrows an index to 32 bits, where a huge one would wrap round into range.
        return jnp.clip(widen(part), 1 - 2**31, 2**31 - 1) if part.dtype.kind == "i" else part
    if np.ndim(part) == 0:
        return part
    array = np.asarray(fetched(part) if isinstance(part, Array) else part)
    return array.astype(array.dtype.newbyteorder("=") if array.size else int, copy=False)


@jit
def _corners(array: Any) -> Array:
    """Enough of an array to print the same as all of it."""
    return array[np.ix_(*(np.r_[:3, n - 2 : n] if n > 5 else np.r_[:n] for n in array.shape))]


def _probe(part: Any) -> Any:
    """What stands for an index on the host: of an array of positions, its most extreme entry."""
    if is_traced(part):
        return 0
    if not (_is_positions(part) and np.ndim(part) and part.size) and not is_resident(part):
        return part
    with jax.core.eval_context():
        low, high = map(int, fetched((part.min(initial=0), part.max(initial=0))))
    return min(high, 2**62) if high >= -low else low


def _show(value: Any) -> str:
    if is_traced(value) or not isinstance(value, Array | np.ndarray):
        return repr(value)
    threshold = 8
    if is_resident(value) and value.size > threshold:
        value, threshold = _corners(value), 0
    text = np.array2string(
        np.asarray(fetched(value)),
        separator=", ",
        threshold=threshold,
        edgeitems=2,
        formatter={"float_kind": "{:.7g}".format},
    )
    return " ".join(text.split())
