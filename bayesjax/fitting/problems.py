"""The data of one fit, arranged for its search: compressed, or in pieces."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bayesjax.fitting.objective import Compressed, Groups, Local, local_at
from bayesjax.fitting.survey import Totals
from bayesjax.statistics.pieces import padded, roomy_length


class Whole(NamedTuple):
    """One problem, whose data are the pieces that `read()` gives."""

    space: Any
    hyperprior: Any
    read: Callable[[], Iterable[Any]]

    def evaluate(self, x: Any, probes: Any, which: Any) -> Local:
        if not isinstance(x, np.ndarray):
            (data,) = self.read()

            def one(search: tuple[Any, ...]) -> Local:
                def compute() -> Local:
                    return local_at(*search[:2], self.space, data, self.hyperprior, 1.0)

                return lax.cond(
                    search[2],
                    compute,
                    lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(compute)),
                )

            return lax.map(one, (x, probes, which))

        def of_piece(number: int, data: Any) -> Local:
            share = float(number == 0)
            each = [
                local_at(*search, self.space, data, self.hyperprior, share)
                for search in zip(x, probes, strict=True)
            ]
            return Local(
                *(
                    np.array([np.asarray(part) for part in parts])
                    for parts in zip(*each, strict=True)
                )
            )

        locals_ = (of_piece(*pair) for pair in enumerate(self.read()))
        return functools.reduce(lambda a, b: Local(*map(operator.add, a, b)), locals_)


def compressed(model: Any, groups: Groups, totals: Totals, traced: bool) -> Compressed:
    """The groups as the model's family compresses them."""
    if traced:
        terms = model.belief.compress(model.increment(groups.stats), groups.weights)
        return Compressed(terms, *totals[:3])
    model = jax.tree.map(np.asarray, model)
    with jax.core.eval_context():
        leaves, structure = jax.tree.flatten(
            model.belief.compress(model.increment(groups.stats), groups.weights)
        )
    lengths = [roomy_length((structure, place), len(leaf)) for place, leaf in enumerate(leaves)]
    terms = jax.tree.unflatten(structure, map(padded, map(np.asarray, leaves), lengths))
    return jax.device_put(Compressed(terms, *totals[:3]))
