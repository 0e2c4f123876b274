"""Metropolis–Hastings on a likelihood that can only be estimated."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from numpyro.infer import init_to_median
from numpyro.infer.hmc_util import warmup_adapter
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import initialize_model, potential_energy

from bayesjax._core.arrays import Data, as_array
from bayesjax._core.checks import NON_NEGATIVE, checked, checked_key
from bayesjax.sites.context import Request

_TARGET_ACCEPTANCE = 0.3


def adjusted_log_likelihood(log_densities: Data, *, count: Data) -> Array:
    """n·ℓ̄ − n²·v / 2K, from K log densities on the first axis with mean ℓ̄ and sample variance v.

    The mean n·ℓ̄ is unbiased for the log likelihood, so its exponential is too large. This
    adjustment (Tolpin et al., 2021) removes that bias as far as ℓ̄ is normal.

    Examples:
        >>> print(adjusted_log_likelihood([-1.0, -3.0], count=2))
        -6.0
    """
    values = jnp.asarray(as_array("log_densities", log_densities), float)
    if not values.ndim or len(values) < 2:
        raise ValueError(f"log_densities needs two or more draws, but has shape {values.shape}.")
    count = checked("count", count, NON_NEGATIVE)
    estimate = count * values.mean(0)
    adjusted = estimate - count**2 * adjustment(values)
    return jnp.where(count == 0, 0, jnp.where(estimate == -jnp.inf, estimate, adjusted))


def adjustment(log_likelihoods: Array) -> Array:
    """What `adjusted_log_likelihood` takes off the mean of these draws."""
    return log_likelihoods.var(0, ddof=1) / (2 * len(log_likelihoods))


class Adjustments(Request):
    """Asks each Monte Carlo site for its `adjustment`."""

    suffix = " (adjustment)"


class PseudoMarginalState(NamedTuple):
    """One step of the chain. Any field can be collected with `extra_fields`.

    Attributes:
        noise: the standard deviation of the current log-likelihood estimate.
        draws_key: the key of that estimate.
    """

    i: Array
    z: Any
    potential_energy: Array
    noise: Array
    accept_prob: Array
    draws_key: Array
    adapt_state: Any
    rng_key: Array


class PseudoMarginal(MCMCKernel):
    """A NumPyro kernel for models whose `observe` sites use Monte Carlo.

    Each random-walk proposal gets fresh draws and the estimate of `adjusted_log_likelihood`, and
    the current point keeps its own. It needs no gradients, and suits up to about ten continuous
    parameters. The chain sticks when `noise` is much above 1: raise the site's `points=`.

    Args:
        model: a NumPyro model.
        init_strategy: as for NUTS.
    """

    def __init__(self, model: Callable[..., Any], init_strategy: Any = init_to_median) -> None:
        self._model, self._init_strategy = model, init_strategy

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the closures that `init` makes, so that a finished run can be pickled."""
        return {"_model": self._model, "_init_strategy": self._init_strategy}

    @property
    def model(self) -> Callable[..., Any]:
        return self._model

    @property
    def sample_field(self) -> str:
        return "z"

    @property
    def default_fields(self) -> tuple[str, ...]:
        return "z", "noise"

    def get_diagnostics_str(self, state: PseudoMarginalState) -> str:
        return f"noise {state.noise:.2f}"

    def postprocess_fn(self, model_args: Any, model_kwargs: Any) -> Callable[[Any], Any]:
        return self._constrain(*model_args, **model_kwargs)

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> PseudoMarginalState:
        if not numpyro.util.is_prng_key(rng_key):
            raise ValueError('PseudoMarginal needs chain_method="sequential" or "parallel".')
        key, start_key, draws_key, adapt_key = jax.random.split(checked_key(rng_key), 4)
        found, _, self._constrain, _ = initialize_model(
            start_key,
            self._model,
            init_strategy=self._init_strategy,
            dynamic_args=True,
            model_args=model_args,
            model_kwargs=model_kwargs,
            validate_grad=False,
        )
        z = found.z if init_params is None else init_params
        start, self._adapt = warmup_adapter(
            num_warmup, dense_mass=True, target_accept_prob=_TARGET_ACCEPTANCE
        )
        self._num_warmup, flat = num_warmup, ravel_pytree(z)[0]
        energy, noise = self._energy(z, draws_key, model_args, model_kwargs)
        adaptation = start((flat, None, None, None), adapt_key, mass_matrix_size=flat.size)
        return PseudoMarginalState(
            jnp.zeros((), int), z, energy, noise, jnp.zeros(()), draws_key, adaptation, key
        )

    def sample(
        self, state: PseudoMarginalState, model_args: Any, model_kwargs: Any
    ) -> PseudoMarginalState:
        key, step_key, draws_key, accept_key = jax.random.split(state.rng_key, 4)
        energy_at = functools.partial(self._energy, args=model_args, kwargs=model_kwargs)
        (flat, unravel), adaptation = ravel_pytree(state.z), state.adapt_state
        step = adaptation.mass_matrix_sqrt_inv.T @ jax.random.normal(step_key, flat.shape)
        z = unravel(flat + adaptation.step_size * step)

        def acceptance(energy: Array) -> Array:
            return jnp.nan_to_num(jnp.exp(jnp.minimum(state.potential_energy - energy, 0)))

        energy, noise = energy_at(z, draws_key)
        moved = state._replace(z=z, potential_energy=energy, noise=noise, draws_key=draws_key)
        accepted = jax.random.uniform(accept_key) < acceptance(energy)
        kept = lax.cond(accepted, lambda: moved, lambda: state)

        def adapt() -> Any:
            # Judged on the current point's draws, or noise alone would shrink the step to nothing.
            rate = acceptance(energy_at(z, state.draws_key)[0])
            position = (ravel_pytree(kept.z)[0], None, None, None)
            return self._adapt(state.i, rate, position, adaptation)

        return kept._replace(
            i=state.i + 1,
            accept_prob=acceptance(energy),
            adapt_state=lax.cond(state.i < self._num_warmup, adapt, lambda: adaptation),
            rng_key=key,
        )

    def _energy(self, z: Any, key: Array, args: Any, kwargs: Any) -> tuple[Array, Array]:
        """The potential energy with every Monte Carlo site adjusted, and its standard error."""
        with numpyro.handlers.trace() as trace, Adjustments():
            energy = potential_energy(numpyro.handlers.seed(self._model, key), args, kwargs, z)
        excess = sum(map(jnp.sum, Adjustments.answers(trace).values()), jnp.zeros(()))
        return energy + excess, jnp.sqrt(2 * excess)
