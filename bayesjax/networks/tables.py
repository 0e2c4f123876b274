"""The tables of a network's discrete nodes, in the forms that queries and rows read."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesjax._core.arrays import namespace
from bayesjax.networks.graph import Node
from bayesjax.networks.priors import mean_table, safe_log


class Tables:
    """Known tables are worked out on the host at first use, and kept for the next call.

    Attributes:
        xp: NumPy, or JAX's if the banks are traced.
    """

    def __init__(self, banks: Sequence[Any]) -> None:
        self.banks, self.xp = banks, namespace(banks)
        self._kept: dict[tuple[str, str], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.banks,)

    def counts(self, node: Node) -> Any:
        """The concentrations, with the node's own states on the last axis."""
        whole = self.xp.asarray(self.banks[node.bank].belief.concentration)
        return whole[node.span].reshape(*node.shape, -1)

    def means(self, node: Node) -> Any:
        """The probabilities, with the node's own states first: those of one state lie together."""
        return self._once(
            "means", node, lambda: self.xp.moveaxis(mean_table(self.counts(node)), -1, 0).copy()
        )

    def logs(self, node: Node) -> Any:
        """The log of each cell in the order of `counts`, and then a NaN for the place −1."""
        return self._once(
            "logs", node, lambda: self.xp.append(safe_log(mean_table(self.counts(node))), np.nan)
        )

    def _once(self, form: str, node: Node, compute: Callable[[], Any]) -> Any:
        if self.xp is not np:
            return compute()  # a kept tracer could outlive the loop or jit that made it
        if (form, node.name) not in self._kept:
            self._kept[form, node.name] = compute()
        return self._kept[form, node.name]
