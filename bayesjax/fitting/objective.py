"""The loss that a fit minimises, with its derivatives, on one piece of the data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.kernels import jit
from bayesjax.models.base import aligned, known_log_base
from bayesjax.special import fenced


class Groups(NamedTuple):
    """Arrays whose first axis is groups. Any but the statistics may be None."""

    stats: Any
    weights: Any = None
    covariates: Any = None

    def evidence(self, space: Any, params: Any) -> tuple[Array, Array]:
        """The total log evidence, and the size of the terms that cancel in its gradient."""
        model, stats = aligned(space.model_for(params, self.covariates), self.stats)
        increment = model.increment(stats)
        each = model.belief.log_normalizer_change(increment) + known_log_base(model, stats)
        weights = 1.0 if self.weights is None else self.weights
        sizes = model.belief.data_size(increment)
        groups, size = (weights * jnp.sign(sizes)).sum(), (weights * sizes).sum()
        cancelling = model.belief.cancelling(jnp.maximum(groups, 1e-9), size).mean()
        return fenced(jnp.where(sizes == 0, 0.0, weights * each)).sum(), cancelling


class Compressed(NamedTuple):
    """Groups that their family has compressed, with their totals."""

    terms: Any
    log_base: Any
    groups: Any
    size: Any

    def evidence(self, space: Any, params: Any) -> tuple[Array, Array]:
        belief = params.belief
        return belief.total_change(self.terms) + self.log_base, belief.cancelling(
            self.groups, self.size
        )


class Local(NamedTuple):
    """What is known at a point. Each part adds up over the pieces of the data.

    Attributes:
        loss: minus the log evidence and the log hyperprior.
        products: the Hessian of the loss times each probe.
        cancelling: the size of the terms that cancel in the gradient.
    """

    loss: Any
    evidence: Any
    gradient: Any
    products: Any
    cancelling: Any

    @classmethod
    def of(cls, rows: Any, size: int) -> Local:
        """From rows that `local_at` gave, for `size` coordinates."""
        products = rows[:, 3 + size :].reshape(len(rows), (rows.shape[1] - 3) // size - 1, size)
        return cls(rows[:, 0], rows[:, 1], rows[:, 3 : 3 + size], products, rows[:, 2])


def loss_at(
    x: Array, space: Any, data: Any, hyperprior: Callable[[Any], Array] | None, share: Any
) -> tuple[Array, Any]:
    """The loss of one piece, which carries `share` of the hyperprior, then `data.evidence`."""
    params = space.params_at(x, data)
    evidence, cancelling = data.evidence(space, params)
    log_density = 0.0 if hyperprior is None else share * jnp.sum(hyperprior(params))
    return -evidence - log_density, (evidence, cancelling)


@jit
def local_at(x: Array, probes: Array, *problem: Any) -> Array:
    """A `Local`, flattened. `problem` is the rest of the arguments of `loss_at`."""
    function = jax.value_and_grad(lambda x: loss_at(x, *problem), has_aux=True)
    along = jax.vmap(lambda probe: jax.jvp(function, (x,), (probe,)), out_axes=(None, 0))
    ((value, (evidence, cancelling)), gradient), (_, products) = along(probes)
    return jnp.concatenate([jnp.stack([value, evidence, cancelling]), gradient, products.ravel()])
