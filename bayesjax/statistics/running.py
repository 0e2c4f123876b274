"""Running sums, which a kernel adds to a block of rows at a time, so its work stays in the cache.

With many groups the time goes into cache misses, one for each row and table. So sums lie side by
side in one table.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesjax._core.precision import float_type
from bayesjax.special import side_by_side
from bayesjax.statistics.base import Sweep
from bayesjax.statistics.block import Block
from bayesjax.statistics.chunks import Chunk
from bayesjax.statistics.rows import Plan
from bayesjax.statistics.terms import table_columns

_SKIPPED_AT_ONCE = 2**8

type Tables = dict[tuple[str, ...], Array]
"""Running sums, under the names of those that each array holds."""


class Kernel(NamedTuple):
    """What the kernels of one sweep are compiled for."""

    plan: Plan
    sweep: Sweep
    block_rows: int
    run: int = 1


def empty_tables(kernel: Kernel, dtype: Any, chunk: Chunk, centre: Any) -> Tables:
    """Zeros for chunks like this one, in `dtype` if that is not None."""
    block = Block(kernel.plan, chunk.read(0, 1))
    summands = _packed(block, kernel.sweep, centre)
    return {k: jnp.zeros_like(block.zeros(term), dtype) for k, term in summands.items()}


def add_chunk(kernel: Kernel, tables: Tables, chunk: Chunk, centre: Any) -> tuple[Tables, Array]:
    """The tables after the chunk's real rows, and in a first sweep whether all were clean."""
    (plan, sweep, size, run), kind = kernel, kernel.plan.schema.statistics

    def add_block(index: Array, carry: tuple[Tables, Array]) -> tuple[Tables, Array]:
        (tables, clean), first = carry, chunk.first + index * size
        # The last block moves back to lie within the windows, and skips what it has seen.
        start = jnp.minimum(first, chunk.length - size)
        block = Block(plan, chunk.read(start, size), (first - start, chunk.stop - start), run)
        summands = _packed(block, sweep, centre)
        if sweep in (kind.sweeps[0], getattr(kind, "single_sweep", None)):
            clean &= block.is_clean
        return {k: block.add(table, summands[k]) for k, table in tables.items()}, clean

    blocks = (chunk.stop - chunk.first + size - 1) // size
    return lax.fori_loop(0, blocks, add_block, (tables, jnp.array(True)))


def named_sums(tables: Tables) -> dict[str, Array]:
    """Each sum as a float array of its own."""
    return {
        name: (table[..., place] if len(names) > 1 else table).astype(float_type())
        for names, table in tables.items()
        for place, name in enumerate(names)
    }


def sums_at_once(block: Block, sweep: Sweep, centre: Any) -> dict[str, Array]:
    """The sums of one block that holds all the rows."""
    return {name: block.total(summand) for name, summand in block.summands(sweep, centre).items()}


def sums_by_blocks(kernel: Kernel, columns: dict[str, Array], centre: Any) -> tuple[Any, Array]:
    """`sums_at_once` without its copies of whole columns, and the flag of `add_chunk`."""

    @jax.custom_jvp
    def summed(columns: dict[str, Array], centre: Any) -> tuple[Any, Array]:
        chunk = Chunk(columns, 0, len(columns["x"]))
        tables, clean = add_chunk(kernel, empty_tables(kernel, None, chunk, centre), chunk, centre)
        return named_sums(tables), clean

    @summed.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        # Reversing the loop would fill a gradient as long as the columns for each block.
        def at_once(columns: dict[str, Array], centre: Any) -> tuple[Any, Array]:
            block = Block(kernel.plan, columns)
            return sums_at_once(block, kernel.sweep, centre), block.is_clean

        return jax.jvp(at_once, primals, tangents)

    return summed(columns, centre)


def sums_of_some(
    plan: Plan, sweep: Sweep, columns: dict[str, Array], centre: Any, wanted: Array
) -> dict[str, Array]:
    """Sums that are whole for the groups of the `wanted` rows. Blocks without any are skipped."""
    rows = len(wanted)
    size = min(_SKIPPED_AT_ONCE, rows)
    kernel, needed = Kernel(plan, sweep, size), jnp.pad(wanted, (0, -rows % size))
    needed = needed.reshape(-1, size).any(1)
    firsts = size * jnp.flatnonzero(needed, size=len(needed)).astype(jnp.int32)

    def add(turn: Array, tables: Tables) -> Tables:
        chunk = Chunk(columns, firsts[turn], jnp.minimum(firsts[turn] + size, rows))
        return add_chunk(kernel, tables, chunk, centre)[0]

    tables = empty_tables(kernel, None, Chunk(columns, 0, rows), centre)
    return named_sums(lax.fori_loop(0, needed.sum(), add, tables))


def _packed(block: Block, sweep: Sweep, centre: Any) -> dict[tuple[str, ...], Any]:
    summands = block.summands(sweep, centre)
    # Stacking the logarithms of log ν would stop them from vectorising.
    cheap = {name: term for name, term in summands.items() if name not in block.base_terms}
    scalars = tuple(k for k, term in cheap.items() if getattr(term, "shape", 0) == block.shape)
    if len(scalars) < 2 or block.schema.long_terms:
        return {(name,): term for name, term in summands.items()}
    others = {(name,): term for name, term in summands.items() if name not in scalars}
    columns = [summands[name] for name in scalars]
    return others | {scalars: side_by_side(columns, table_columns(len(columns)))}
