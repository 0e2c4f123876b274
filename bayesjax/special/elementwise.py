"""Wrappers for long elementwise formulas: what their derivatives are."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from bayesjax._core.precision import full_products


def never_differentiated(values: Any, reason: str) -> Any:
    """`values`, with an error in place of a derivative that would be wrong."""
    same = jax.custom_jvp(lambda values: values)

    @same.defjvp
    def _(*_: Any) -> NoReturn:
        raise NotImplementedError(f"{reason} Use jax.lax.stop_gradient if none is needed.")

    return same(values)


def moving_leaves(tangents: Any) -> dict[int, Array]:
    """The tangents that are not known to be 0, by their place among the leaves."""
    return {
        place: tangent
        for place, tangent in enumerate(jax.tree.leaves(tangents))
        if not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0
    }


def forward_differentiated(function: Callable[..., Any]) -> Callable[..., Any]:
    """An elementwise `function` whose partial derivatives, of any order, use forward mode.

    `grad` then passes through a `while_loop`, stores no intermediate values, and ignores a NaN in
    the branch that a `where` leaves out.
    """

    @jax.custom_jvp
    def wrapped(*trees: Any) -> Any:
        return function(*trees)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    @full_products()
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        leaves, structure = jax.tree.flatten(primals)
        moving = moving_leaves(tangents)

        def directional(leaves: list[Array], direction: list[Array]) -> Any:
            def moved(*values: Array) -> Any:
                changed = dict(enumerate(leaves)) | dict(zip(moving, values, strict=True))
                return function(*jax.tree.unflatten(structure, changed.values()))

            points = [leaves[position] for position in moving]
            steps = map(jnp.full_like, points, direction, strict=True)
            return jax.jvp(moved, points, list(steps))[1]

        partials = jax.vmap(forward_differentiated(directional), (None, 0))(
            leaves, list(jnp.eye(len(moving)))
        )
        slopes = jax.tree.map(
            lambda rows: sum(map(jnp.multiply, rows, moving.values(), strict=True)), partials
        )
        return wrapped(*primals), slopes

    return wrapped
