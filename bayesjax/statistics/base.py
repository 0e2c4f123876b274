"""Statistics that add, scale and index."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import NON_NEGATIVE, checked_argument, common_batch_shape, pad_axes
from bayesjax._core.devices import fetched, is_set
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import Batched, field


class Sweep(NamedTuple):
    """One pass over the rows.

    Attributes:
        summands: `(terms, centre)` to the named values to be summed in each group, where `terms`
            come from a `Schema` and `centre` is that of the previous sweep, for each row.
        finish: `(statistics type, sums, previous statistics)` to the statistics so far.
        about: what the rows need of the previous statistics, for each group.
        localised: `(terms, that, a function from groups to rows)` to the arguments of `summands`.
    """

    summands: Callable[[dict[str, Any], Any], dict[str, Any]]
    finish: Callable[[Any, dict[str, Array], Any], Any]
    about: Callable[[Any], Any] = lambda previous: getattr(previous, "centre", None)
    localised: Callable[..., Any] = lambda terms, centre, by_row: (terms, by_row(centre))


class Statistics(Batched):
    """All that a model needs to know of its data, one set for each posterior.

    Statistics do not depend on the prior. `a + b` merges two sets of rows, `scale` discounts
    them, and indexing selects groups. Every field is a sum over rows unless a subclass says
    otherwise.

    Examples:
        >>> import bayesjax as bj
        >>> model = bj.PoissonModel(bj.Gamma(1.0, 1.0))
        >>> yesterday, today = model.statistics(10), model.statistics(4)
        >>> model.update(yesterday.scale(0.5) + today).belief
        Gamma(concentration=10, rate=2.5)
    """

    sweeps: ClassVar[tuple[Sweep, ...]] = (
        Sweep(lambda terms, _: terms, lambda cls, sums, _: cls.unchecked(**sums)),
    )

    maxima: ClassVar[tuple[str, ...]] = ()
    """The fields that keep the largest value of any row."""

    unsupported: ClassVar[dict[str, str]] = {}
    """Why each of "weights=", "scale()" and "expected_statistics()" is refused, if it is."""

    @classmethod
    def require_support(cls, feature: str) -> None:
        """Raises a `TypeError` that says why, if these statistics cannot offer `feature`."""
        if feature in cls.unsupported:
            raise TypeError(f"This model does not support {feature}: {cls.unsupported[feature]}.")

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("Statistics are not built directly: call a model's statistics().")

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Statistics):
            return NotImplemented
        if type(other) is not type(self):
            raise TypeError(
                f"Cannot add {type(other).__name__} to {type(self).__name__}: "
                "they come from different models."
            )
        if self.layout != other.layout:
            raise ValueError(
                "Cannot add statistics that differ in their categories or optional columns: "
                f"one holds {self.layout}, the other {other.layout}."
            )
        common_batch_shape(left=self.batch_shape, right=other.batch_shape)
        return _add(self, other)

    def __radd__(self, other: int) -> Self:
        """Lets the built-in `sum`, which starts from 0, merge a list of statistics."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __sub__(self, other: object) -> NoReturn:
        raise TypeError(
            "Statistics do not subtract, because the difference would be rounding error. "
            "For a sliding window, keep one set for each period and add those in the window."
        )

    def scale(self, factor: Data) -> Self:
        """Multiplies the weight of every row by `factor`: a scalar, or one for each group."""
        self.require_support("scale()")
        factor = checked_argument("factor", factor, NON_NEGATIVE)
        common_batch_shape(statistics=self.batch_shape, factor=factor.shape)
        return _scale(self, factor)

    @property
    def layout(self) -> dict[str, tuple[int, ...]]:
        """The fields that are present, with the shape of each for one group."""
        batch_ndim = len(self.batch_shape)
        return {k: jnp.shape(v)[batch_ndim:] for k, v in vars(self).items() if v is not None}

    @property
    def has_log_base(self) -> bool:
        """False if they come from a mean alone, which leaves log ν unknown."""
        return getattr(self, "log_base", 0) is not None

    def require_log_base(self) -> None:
        if not self.has_log_base:
            raise ValueError(
                "These statistics come from a mean alone, which leaves a constant of the evidence "
                "unknown. update, fit and marginalize accept them; log_evidence needs a full "
                "distribution, by its default method."
            )

    def require_finite(self) -> None:
        """Raises a `ValueError` that names the first group whose statistics are not valid."""
        valid = jnp.atleast_1d(self.is_valid())
        if not is_set(valid.all()):
            index = list(map(int, np.unravel_index(fetched(valid.argmin()), valid.shape)))
            raise ValueError(
                f"The statistics are not finite in group {index}. Under jit a bad row gives "
                "NaN: compute them outside jit to learn which row it was."
            )

    def _merged(self, other: Self) -> Self:
        largest = {k: jnp.maximum(getattr(self, k), getattr(other, k)) for k in self.maxima}
        return jax.tree.map(jnp.add, self, other)._replace(**largest)

    def _scaled(self, factor: Array) -> Self:
        return jax.tree.map(lambda sums: sums * pad_axes(factor, sums.ndim), self)


@functools.cache
def derived_statistics(parent: type[Statistics], owner: type, *sums: str) -> type[Statistics]:
    """A subclass with further `sums`, which belongs to `owner` and so mixes with no other."""

    def reduced(self: Statistics) -> Any:
        return _restored, (recipe, vars(self))

    recipe = parent, owner, *sums
    members = {name: field(NON_NEGATIVE) for name in sums} | {
        "__reduce__": reduced,
        "recipe": recipe,
    }
    return type(f"{owner.__name__.removesuffix('Model')}{parent.__name__}", (parent,), members)


def _restored(recipe: tuple[Any, ...], values: dict[str, Any]) -> Statistics:
    return derived_statistics(*recipe).unchecked(**values)


@jit
def _add(left: Any, right: Any) -> Any:
    shape = left.batch_shape or right.batch_shape
    return left.expand(shape)._merged(right.expand(shape))


@jit
def _scale(statistics: Any, factor: Array) -> Any:
    return statistics.expand(statistics.batch_shape or factor.shape)._scaled(factor)
