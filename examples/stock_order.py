"""How much to order, when tomorrow's demand can only be simulated.

Profit serves as the log likelihood, so the posterior is exp(count · expected profit): a
distribution over orders that peaks at the best one.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from matplotlib.figure import Figure
from numpyro.infer import MCMC

import bayesjax as bj
from examples.pictures import save

PRICE, COST = 5.0, 2.0


def demand(key: jax.Array) -> jax.Array:
    """More is sold on warm days, and half as much when it rains."""
    weather, rain, noise = jax.random.split(key, 3)
    expected = 100 * jnp.exp(0.25 * jax.random.normal(weather))
    expected *= jnp.where(jax.random.bernoulli(rain, 0.3), 0.5, 1.0)
    return expected + 5 * jax.random.normal(noise)


def model() -> None:
    order = numpyro.sample("order", dist.Uniform(0, 250))

    def profit(wanted: jax.Array) -> jax.Array:
        return PRICE * jnp.minimum(order, wanted) - COST * order

    bj.sites.observe("profit", profit, demand, count=0.3, method="monte_carlo", points=4000)


def main() -> None:
    kernel = bj.sites.PseudoMarginal(model)
    mcmc = MCMC(kernel, num_warmup=1000, num_samples=8000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    orders = np.asarray(mcmc.get_samples()["order"])

    days = jax.vmap(demand)(jax.random.split(jax.random.key(1), 1_000_000))
    best = np.quantile(days, 1 - COST / PRICE)
    print(f"Order {orders.mean():.0f} ± {orders.std():.0f}; the critical fractile gives {best:.0f}")
    print(f"Noise of the log-likelihood estimate: {mcmc.get_extra_fields()['noise'].mean():.2f}")

    figure = Figure()
    axes = figure.add_subplot(xlabel="units", yticks=[])
    axes.hist(np.asarray(days), 100, range=(0, 250), density=True, alpha=0.4, label="demand")
    axes.hist(orders, 100, range=(0, 250), density=True, alpha=0.7, label="posterior of the order")
    axes.axvline(best, color="k", linestyle=":", label="best order")
    axes.legend()
    save(figure, "stock_order")


if __name__ == "__main__":
    main()
