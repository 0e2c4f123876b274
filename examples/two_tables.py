"""A joint model of height and weight, seen only through a table of quantiles for each.

The people are simulated. Their means and spreads are recovered. Their correlation is not:
independent marginals stand for uncorrelated pairs, whatever the truth was.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from matplotlib.figure import Figure
from numpyro.infer import MCMC, NUTS

import bayesjax as bj
from examples.pictures import save

PEOPLE, LEVELS = 300, np.linspace(0, 1, 41)
TRUTH = {"mean height": 170, "mean weight": 72, "sd of height": 9, "sd of weight": 12, "ρ": 0.5}


def covariance(sd: jax.Array, correlation: jax.Array) -> jax.Array:
    return jnp.outer(sd, sd) * jnp.array([[1, correlation], [correlation, 1]])


def model(tables: bj.Marginals) -> None:
    mean = numpyro.sample("mean", dist.Normal(jnp.array([160.0, 70.0]), 30).to_event())
    sd = numpyro.sample("sd", dist.HalfNormal(jnp.full(2, 20.0)).to_event())
    correlation = numpyro.sample("correlation", dist.Uniform(-1, 1))
    person = dist.MultivariateNormal(mean, covariance(sd, correlation))
    bj.sites.observe("people", person, tables, count=PEOPLE)


def main() -> None:
    *moments, correlation = TRUTH.values()
    true_covariance = covariance(np.array(moments[2:]), correlation)
    people = np.random.default_rng(0).multivariate_normal(moments[:2], true_covariance, PEOPLE)
    tables = bj.Marginals(*(bj.Quantiles(LEVELS, np.quantile(x, LEVELS)) for x in people.T))

    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=2000, progress_bar=False)
    mcmc.run(jax.random.key(0), tables)
    draws = np.column_stack([mcmc.get_samples()[name] for name in ("mean", "sd", "correlation")])

    figure = Figure(figsize=(12, 2.2))
    for axes, column, (name, true) in zip(
        figure.subplots(1, 5), draws.T, TRUTH.items(), strict=True
    ):
        print(f"{name:<13} {column.mean():6.2f} ± {column.std():.2f}, truly {true}")
        axes.hist(column, 30)
        axes.axvline(true, color="k", linestyle=":")
        axes.set(title=name, yticks=[])
    save(figure, "two_tables")


if __name__ == "__main__":
    main()
