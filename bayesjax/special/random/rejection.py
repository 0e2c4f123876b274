"""Rejection sampling that redraws only the rejects."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from bayesjax.special.random.bits import draw_seed, random_words, widest_unsigned

# At most 64 elements take turns, and each pass accepts over half: no real run comes near this.
_MAX_PASSES = 1000
# Up to here, redrawing every element costs less than finding the rejects, and compiles faster.
_FEW = 64
# Words of pending flags in a row; see `_as_rows`.
_LANES = 16

type Proposal = Callable[..., Array]


def _repeat(unfinished: Callable[[Any], Array], step: Callable[..., Any], state: Any) -> Any:
    """Apply `step(number, state)` for pass numbers 1, 2, … while any of `unfinished(state)`."""
    return lax.while_loop(
        lambda carry: (carry[0] < _MAX_PASSES) & unfinished(carry[1]).any(),
        lambda carry: (carry[0] + 1, step(*carry)),
        (jnp.uint32(1), state),
    )[1]


def _as_rows(x: Array, width: int) -> Array:
    """`x` in rows of this width, padded with zeros.

    A CPU loop that its threads cannot share equally is not vectorised. With two axes they share
    the rows, and each row is vectorised.
    """
    return jnp.concatenate([x.ravel(), jnp.zeros(-x.size % width, x.dtype)]).reshape(-1, width)


def _positions(shape: tuple[int, ...]) -> Array:
    """0, 1, 2, … in rows. XLA would flatten every step that follows a reshaped `arange`."""
    row, column = (lax.broadcasted_iota(jnp.uint32, shape, axis) for axis in (0, 1))
    return row * shape[1] + column


def _pack(flags: Array) -> Array:
    """Each row of flags as an unsigned integer, the first flag in the highest bit."""
    # In halves, since XLA writes the input of a reduction longer than 32 out to memory.
    halves = flags.reshape(len(flags), 2, -1)
    bits = 1 << jnp.arange(flags.shape[1] - 1, -1, -1, dtype=widest_unsigned()).reshape(1, 2, -1)
    packed = lax.reduce(jnp.where(halves, bits, 0), bits.dtype.type(0), lax.bitwise_or, [2])
    return packed[:, 0] | packed[:, 1]


def _redraw_rejects(attempt: Callable[[Array, Array], Array], rows: Array) -> Array:
    """The rows without their NaNs. Each pass tries the first one left in each row."""

    def first(pending: Array) -> Array:
        index = _positions(pending.shape) * rows.shape[1] + lax.clz(pending).astype(jnp.uint32)
        return jnp.where(pending == 0, rows.size, index)

    def step(number: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        # A proposal is stored by the pass after the one that made it. With two readers in the same
        # pass, XLA would split it into several loops and compute the bits again in each.
        pending, proposed, draws = state
        draws = draws.ravel().at[first(pending)].set(proposed, mode="drop").reshape(rows.shape)
        later = (~jnp.zeros_like(pending) >> 1) >> lax.clz(pending)
        pending = jnp.where(jnp.isnan(proposed), pending, pending & later)
        return pending, attempt(number, first(pending)), draws

    pending = _as_rows(_pack(jnp.isnan(rows)), min(_LANES, len(rows)))
    state = pending, jnp.full(pending.shape, jnp.nan, rows.dtype), rows
    return _repeat(lambda state: state[0], step, state)[2]


def _checked_size(shape: tuple[int, ...]) -> int:
    """Positions are 32-bit, and one that wrapped round would repeat a draw."""
    if math.prod(shape) >= 2**31:
        raise ValueError(f"One call draws fewer than 2**31 values, but the shape is {shape}.")
    return math.prod(shape)


def direct_sample(key: Array, draw: Proposal, shape: tuple[int, ...]) -> Array:
    """`draw` of four arrays of random words, for a method that never rejects."""
    size = _checked_size(shape)
    positions = _positions((math.ceil(size / _FEW), _FEW))
    return (
        draw(random_words(draw_seed(key), jnp.uint32(0), positions)).ravel()[:size].reshape(shape)
    )


def rejection_sample(
    key: Array, propose: Proposal, *parameters: Array, direct: tuple[Array, Proposal] | None = None
) -> Array:
    """The first accepted proposal for each element of the parameters.

    Args:
        key: A JAX random key.
        propose: Takes four arrays of random words and the parameters, works element by element,
            and returns NaN for a reject.
        parameters: Float arrays of one shape. Zeros are added as
            padding, and their draws should be accepted.
        direct: A mask of the elements that need no rejection, and a function like `propose` that
            draws them. That function returns NaN for the others.
    """
    shape, size = parameters[0].shape, _checked_size(parameters[0].shape)
    if size == 0:
        return jnp.zeros(shape)
    seed = draw_seed(key)
    width = size if size <= _FEW else jnp.iinfo(widest_unsigned()).bits
    rows = lax.optimization_barrier([_as_rows(parameter, width) for parameter in parameters])

    def attempt_all(number: Array, method: Proposal) -> Array:
        return method(random_words(seed, number, _positions(rows[0].shape)), *rows)

    def fill(number: Array, draws: Array) -> Array:
        return jnp.where(jnp.isnan(draws), attempt_all(number, propose), draws)

    def attempt(number: Array, index: Array) -> Array:
        # The barrier keeps the gathers out of the proposal's loop.
        chosen = [parameter.ravel().at[index].get(mode="clip") for parameter in parameters]
        return propose(random_words(seed, number, index), *lax.optimization_barrier(chosen))

    def blank() -> Array:
        return jnp.full_like(rows[0], jnp.nan)

    start = jnp.uint32(0)
    if direct is None:
        draws = blank() if size <= _FEW else attempt_all(start, propose)
    else:
        mask, method = direct
        draws = lax.cond(mask.any(), lambda: attempt_all(start, method), blank)
        if size > _FEW:
            draws = lax.cond(mask.all(), lambda x: x, lambda x: fill(start, x), draws)
    draws = _repeat(jnp.isnan, fill, draws) if size <= _FEW else _redraw_rejects(attempt, draws)
    return draws.ravel()[:size].reshape(shape)
