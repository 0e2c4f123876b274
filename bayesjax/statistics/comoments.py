"""Centred moments of vectors."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.checks import FINITE
from bayesjax._core.pytree import field
from bayesjax.special import matrices
from bayesjax.statistics.base import Sweep
from bayesjax.statistics.moments import LOCATING, Moments, first_estimate, refine
from bayesjax.statistics.terms import Products


def products_about(terms: dict[str, Any], centre: Array) -> dict[str, Any]:
    """The products of (1, deviation) hold the count and both moments, in one table."""
    deviation = terms["value"] - centre
    padding = [(0, 0)] * (deviation.ndim - 1) + [(1, 0)]
    products = Products(terms["count"], jnp.pad(deviation, padding, constant_values=1))
    others = {name: term for name, term in terms.items() if name not in ("count", "value")}
    return others | {"products": products}


def as_moments(sums: dict[str, Array]) -> dict[str, Array]:
    products = sums["products"]
    places = Products.positions(products.shape[-1])
    return sums | {
        "count": products[..., 0],
        "deviation": products[..., 1 : len(places)],
        "square": products[..., places[1:, 1:]] + sums.get("m2", 0),
    }


class Comoments(Moments):
    """`Moments` of vectors on the last axis. `m2` is Σ (x − mean)(x − mean)ᵀ."""

    centre: Array = field(event_ndim=1)
    offset: Array = field(event_ndim=1)
    m2: Array = field(FINITE, event_ndim=2)

    sweeps = (
        LOCATING,
        Sweep(products_about, lambda cls, sums, rough: refine(cls, as_moments(sums), rough)),
    )
    single_sweep = Sweep(
        products_about, lambda cls, sums, guess: first_estimate(cls, as_moments(sums), guess)
    )

    product = staticmethod(matrices.outer)

    @staticmethod
    def squares(m2: Array) -> Array:
        return matrices.diagonal(m2)

    @staticmethod
    def not_negative(m2: Array) -> Array:
        on_diagonal = jnp.broadcast_to(jnp.eye(m2.shape[-1], dtype=bool), m2.shape)
        return jnp.where(on_diagonal & (m2 < 0), 0.0, m2)
