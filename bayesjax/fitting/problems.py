"""The data of one fit, arranged for its search: compressed, or in pieces."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bayesjax._core.devices import fetched, with_automatic_axes
from bayesjax.fitting.objective import Groups, Local, local_at
from bayesjax.statistics.pieces import padded, roomy_length


class Whole(NamedTuple):
    """One problem, whose data are the pieces that `read()` gives."""

    space: Any
    hyperprior: Any
    read: Callable[[], Iterable[Any]]

    def evaluate(self, x: Any, probes: Any, which: Any) -> Local:
        if not isinstance(x, np.ndarray):
            (data,) = self.read()

            def one(search: tuple[Any, ...]) -> Any:
                def compute() -> Any:
                    return local_at(*search[:2], self.space, data, self.hyperprior, 1.0)

                return lax.cond(search[2], compute, lambda: jnp.zeros_like(jax.eval_shape(compute)))

            return Local.of(lax.map(one, (x, probes, which)), x.shape[1])

        def of_piece(number: int, data: Any) -> np.ndarray:
            rest = self.space, data, self.hyperprior, float(number == 0)
            return np.array(
                fetched([local_at(*search, *rest) for search in zip(x, probes, strict=True)])
            )

        return Local.of(sum(of_piece(*pair) for pair in enumerate(self.read())), x.shape[1])


def compressed(model: Any, groups: Groups, on_device: bool) -> Any:
    """The groups as the model's family compresses them, in lengths that recur."""

    def compress(model: Any, groups: Groups) -> Any:
        return model.belief.compress(model.increment(groups.stats), groups.weights)

    if on_device:
        return with_automatic_axes(compress, model, groups)
    terms = compress(fetched(model), groups)
    leaves, structure = jax.tree.flatten(terms)
    lengths = [roomy_length((structure, place), len(leaf)) for place, leaf in enumerate(leaves)]
    return jax.tree.unflatten(structure, map(padded, map(np.asarray, leaves), lengths, strict=True))
