"""The population of New York State, from the quantiles of a sample of 100 of its 804 towns.

The figures are from Rubin (1983), as given by Tolpin, Zhou, Rainforth and Yang (2021), whose model
this is. The total uses one draw of the log-normal's parameters for all towns.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from matplotlib.figure import Figure
from numpyro.infer import MCMC, NUTS, init_to_value

import bayesjax as bj
from examples.pictures import save

TOWNS, SAMPLED, TRUE_TOTAL = 804, 100, 13_776_663
LEVELS = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]


class Sample(NamedTuple):
    mean: float
    sd: float
    quantiles: list[int]


SAMPLES = {
    1: Sample(19_667, 142_218, [164, 308, 891, 2_081, 6_049, 25_130, 1_424_815]),
    2: Sample(38_505, 228_625, [162, 315, 863, 1_740, 5_239, 41_718, 1_809_578]),
}


def model(sample: Sample, flat_prior: bool) -> None:
    mean = numpyro.sample(
        "mean", dist.TruncatedNormal(sample.mean, sample.sd / SAMPLED**0.5, low=0)
    )
    variance = numpyro.sample("variance", dist.ImproperUniform(dist.constraints.positive, (), ()))
    inverse_gamma = dist.InverseGamma(SAMPLED / 2, SAMPLED / 2 * sample.sd**2)
    numpyro.factor("prior", -jnp.log(variance) if flat_prior else inverse_gamma.log_prob(variance))

    sigma = numpyro.deterministic("sigma", jnp.sqrt(jnp.log1p(variance / mean**2)))
    mu = numpyro.deterministic("mu", jnp.log(mean) - sigma**2 / 2)
    towns = bj.Quantiles(LEVELS, sample.quantiles)
    bj.sites.observe("towns", dist.LogNormal(mu, sigma), towns, count=SAMPLED)


def posterior(sample: Sample, flat_prior: bool) -> dict[str, jax.Array]:
    start = init_to_value(values={"mean": sample.mean * 1.0, "variance": sample.sd**2 * 1.0})
    kernel = NUTS(model, dense_mass=True, init_strategy=start)
    mcmc = MCMC(kernel, num_warmup=500, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.key(0), sample, flat_prior)
    return mcmc.get_samples()


def main() -> None:
    figure = Figure(figsize=(7, 3))
    axes = figure.add_subplot(xlabel="total population in millions, with its 95% interval")
    axes.axvline(TRUE_TOTAL / 1e6, color="k", linestyle=":", label="true total")
    for number, sample in SAMPLES.items():
        for flat_prior in (False, True):
            draws = posterior(sample, flat_prior)
            towns = dist.LogNormal(draws["mu"], draws["sigma"]).sample(jax.random.key(1), (TOWNS,))
            low, middle, high = np.quantile(towns.sum(0), [0.025, 0.5, 0.975]) / 1e6
            label = f"sample {number}, {'flat' if flat_prior else 'inverse gamma'} prior"
            verdict = "covers" if low <= TRUE_TOTAL / 1e6 <= high else "MISSES"
            print(f"{label:<30} {low:4.1f} to {high:4.1f} million, {verdict} the true 13.8")
            axes.errorbar(middle, [label], xerr=[[middle - low], [high - middle]], fmt="o")
    print("The inverse gamma prior holds the variance near the sample's, which one city inflates.")
    axes.legend(loc="lower right")
    save(figure, "new_york")


if __name__ == "__main__":
    main()
