"""What a standard distribution answers, and the implicit derivatives of quantiles and draws."""

import abc
import dataclasses
from typing import Any, NamedTuple, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bayesjax._core.kernels import jit
from bayesjax.special.elementwise import forward_differentiated
from bayesjax.special.logarithm import log_growth, log_ratio


class Tails(NamedTuple):
    """Both tails at one offset.

    Attributes:
        ratio: cdf / density where positive, and −sf / density where negative. The other tail is
            the complement, and is the larger unless a concentration is tiny.
    """

    log_density: Array
    ratio: Array

    def probability(self, upper: ArrayLike) -> Array:
        """The sf if `upper`, else the cdf."""
        near = self._near()
        return jnp.where((self.ratio < 0) == upper, near, 1 - near)

    def log_probability(self, upper: ArrayLike) -> Array:
        """The log of `probability`, which does not underflow."""
        near = jnp.minimum(self._near(), 1 - jnp.finfo(self.ratio.dtype).epsneg)
        direct = self.log_density + log_ratio(abs(self.ratio), 1.0)
        return jnp.where((self.ratio < 0) == upper, direct, log_growth(1.0, -near))

    def _near(self) -> Array:
        return jnp.minimum(abs(self.ratio) * jnp.exp(self.log_density), 1)


@dataclass_transform(frozen_default=True)
class Standard(abc.ABC):
    """A batch of distributions of an offset. A subclass's fields are its shape parameters."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True)(cls)
        # Not `register_dataclass`: JAX takes two such classes with as many fields for one, and
        # on a hash collision would run the kernel of the other.
        jax.tree_util.register_pytree_node(
            cls, lambda self: (vars(self).values(), None), lambda _, fields: cls(*fields)
        )

    @property
    def width(self) -> Any:
        """The distance over which the density changes, near 0."""
        return 1.0

    def tails(self, offset: Array) -> Tails:
        """The density and both tails at any offset, infinite ones included."""
        limit = jnp.finfo(offset.dtype).max ** 0.45
        return _tails(self, jnp.clip(offset, -limit, limit))

    def inverse(self, p: Array, upper: ArrayLike) -> Array:
        """The offset with probability 0 < p < 1 above it if `upper`, else below it.

        It is NaN if the iteration does not converge.
        """
        return _inverse(self, p, jnp.where(upper, -1.0, 1.0))

    def rough_inverse(self, p: Array, upper: Array) -> Array:
        """A first guess at `inverse`, for p ≤ ½, which is far quicker to compile."""
        return self._inverse(p, upper)

    def draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Independent offsets, differentiable in the parameters, which broadcast to `shape`."""
        expanded = jax.tree.map(lambda x: jnp.broadcast_to(x, shape), self)
        return expanded._draw(key, shape)

    @abc.abstractmethod
    def _tails(self, offset: Array) -> Tails: ...

    @abc.abstractmethod
    def _inverse(self, p: Array, upper: Array) -> Array:
        """As `inverse`, for p ≤ ½. It need not be differentiable."""

    @abc.abstractmethod
    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array: ...


_tails = jit(forward_differentiated(lambda standard, offset: standard._tails(offset)))


def _drift(standard: Standard, tangent: Standard, offset: Array) -> tuple[Array, Array]:
    """How far `offset` moves with the parameters if its cdf is to stay put, and its log density."""
    tails, change = jax.jvp(lambda moved: moved.tails(offset), (standard,), (tangent,))
    return -(change.ratio + tails.ratio * change.log_density), tails.log_density


@jax.custom_jvp
def _inverse(standard: Standard, p: Array, direction: Array) -> Array:
    return standard._inverse(jnp.minimum(p, 1 - p), (direction < 0) != (p > 0.5))


@_inverse.defjvp
def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    (standard, _, direction), offset = primals, _inverse(*primals)
    drift, log_density = _drift(standard, tangents[0], offset)
    return offset, drift + tangents[1] * (direction * jnp.exp(-log_density))


@jax.custom_jvp
def _keeping_rank(standard: Standard, offset: Array) -> Array:
    return offset


@_keeping_rank.defjvp
def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    offset = _keeping_rank(*primals)
    return offset, _drift(primals[0], tangents[0], offset)[0]


def reparameterised(standard: Standard, draw: Array) -> Array:
    """`draw`, with the derivative that the quantile has there (Figurnov et al., 2018)."""
    return _keeping_rank(standard, lax.stop_gradient(draw))
