"""`jax.jit` for this library's kernels, which run on any device or mesh."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from bayesjax._core.devices import explained, may_split, with_automatic_axes
from bayesjax._core.precision import full_products

COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
"""By default XLA fills only half of an AVX-512 register. Under a caller's jit, theirs apply."""


def jit[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compiles a function all of whose arguments are arrays, or pytrees of them."""
    return jit_with()(function)


def jit_with[Result](
    static: tuple[int, ...] = (), donated: tuple[int, ...] = ()
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """`jit`, given the positions of the arguments that are static and of those it may consume."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        whole, split = (
            jax.jit(
                _traced(function, static, splits),
                static_argnums=static,
                donate_argnums=donated,
                compiler_options=COMPILER_OPTIONS,
            )
            for splits in (False, True)
        )

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            kernel = split if _has_several_devices() and _is_sharded(arguments) else whole
            try:
                return kernel(*arguments, **named)
            except jax.errors.JaxRuntimeError as error:
                raise explained(error) from None

        return call

    return decorate


def _traced(
    function: Callable[..., Any], static: tuple[int, ...], splits: bool
) -> Callable[..., Any]:
    @functools.wraps(function)
    def traced(*arguments: Any, **named: Any) -> Any:
        def of_arrays(arrays: dict[int, Any], named: dict[str, Any]) -> Any:
            return function(*(dict(enumerate(arguments)) | arrays).values(), **named)

        token = may_split.set(splits)
        try:
            arrays = {place: value for place, value in enumerate(arguments) if place not in static}
            with full_products():
                return with_automatic_axes(of_arrays, arrays, named)
        finally:
            may_split.reset(token)

    return traced


@functools.cache
def _has_several_devices() -> bool:
    return jax.device_count() > 1


def _is_sharded(arguments: tuple[Any, ...]) -> bool:
    """A traced array does not show its sharding, so one on a mesh is taken to be sharded."""
    arrays = [leaf for leaf in jax.tree.leaves(arguments) if isinstance(leaf, jax.Array)]
    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        return may_split.get()
    return not all(array.is_fully_replicated for array in arrays)
