"""The equivalent sample size under which a network's data are most probable."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesjax._core.arrays import namespace
from bayesjax._core.kernels import jit
from bayesjax.fitting.result import FitResult
from bayesjax.fitting.scalar import fit_scalar
from bayesjax.networks.graph import Graph
from bayesjax.networks.priors import categorical, never
from bayesjax.statistics.pieces import roomy_length

_STARTS = 1.0, 30.0, 1000.0


class _Size(NamedTuple):
    def params_at(self, x: Array, data: Any = None) -> Array:
        return jnp.exp(x[0])


class _Tables(NamedTuple):
    """Every table at once, with the evidence of the other nodes in `rest`.

    The tables' evidence is that of one Dirichlet over all their cells, less that of one over all
    their rows. Those are the two rows of each array. In `shares`, a table sums to 1.
    """

    shares: Array
    counts: Array
    rest: Array | float

    def evidence(self, space: _Size, size: Array) -> tuple[Array, Array]:
        belief = _at_size(self.shares, size).belief
        cells, rows = belief.log_normalizer_change(self.counts)
        unit = jnp.maximum(belief.concentration, 1)
        cancelling = (jnp.sign(self.counts) + unit * jnp.log1p(self.counts / unit)).sum()
        return self.rest + (cells - rows), cancelling


def fitted_banks(
    graph: Graph, banks: tuple[Any, ...], stats: tuple[Any, ...], **options: Any
) -> FitResult:
    """A result whose `params` is the size, and whose `model` is the banks of that size."""
    if not graph.tabled:
        raise ValueError("The network has no discrete node, and so no equivalent sample size.")
    xp = namespace(banks, stats)
    shares = {bank: _shares(graph, banks, bank) for bank in graph.tabled}
    counts = [xp.asarray(stats[bank].counts) for bank in shares]
    rest = [model.log_evidence(stats[i]).sum() for i, model in enumerate(banks) if i not in shares]
    tables = _Tables(
        _cells_and_rows(list(shares.values())), _cells_and_rows(counts), sum(rest, 0.0)
    )
    result = fit_scalar(_Size(), tables, stats, tables.counts[1], np.log(_STARTS), **options)
    scaled = {bank: _at_size(own, result.params) for bank, own in shares.items()}
    return result._replace(model=tuple(scaled.get(i, bank) for i, bank in enumerate(banks)))


def table_totals(graph: Graph, banks: tuple[Any, ...], bank: int) -> Any:
    """The total count of each table in a bank."""
    xp = namespace(banks)
    counts = xp.asarray(banks[bank].belief.concentration)
    return xp.stack([counts[node.span].sum() for node in graph.banks[bank]])


def _shares(graph: Graph, banks: tuple[Any, ...], bank: int) -> Any:
    xp, lengths = namespace(banks), np.array([node.configurations for node in graph.banks[bank]])
    counts = xp.asarray(banks[bank].belief.concentration)
    return xp.where(
        counts == never(), 0, counts / table_totals(graph, banks, bank).repeat(lengths)[:, None]
    )


@jit
def _at_size(shares: Array, size: Array) -> Any:
    return categorical(jnp.maximum(size * shares, never()))


def _cells_and_rows(banks: list[Any]) -> Any:
    xp = namespace(banks)
    parts = [xp.concatenate([b.ravel() for b in banks]), xp.concatenate([b.sum(-1) for b in banks])]
    length = roomy_length(_Tables, len(parts[0]))
    return xp.stack([xp.pad(part, (0, length - len(part))) for part in parts])
