"""NUTS on a beta-binomial hierarchy, compilation included. Each run is timed once.

Usage: python -m benchmarks.hierarchy [CSV], where the file has the columns hits and at_bats, as
career totals from the Lahman baseball database do. Without it, 20,995 players are simulated.
"""

import argparse
import time

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

import bayesjax as bj
from benchmarks.data import MILLION, binomial_counts

PLAYERS, WARMUP, DRAWS = 20_995, 1000, 1000


def prior():
    mean = numpyro.sample("mean", dist.Uniform(0, 1))
    strength = numpyro.sample("strength", dist.LogNormal(3, 2))
    return mean * strength, (1 - mean) * strength


def ours(hits, trials):
    stats = bj.BinomialModel(bj.Beta(1, 1)).statistics(hits, trials=trials, axis=())
    return lambda: bj.sites.marginalize("hits", bj.BinomialModel(bj.Beta(*prior())), stats)


def beta_binomial(hits, trials):
    return lambda: numpyro.sample("hits", dist.BetaBinomial(*prior(), trials), obs=hits)


def uncollapsed(hits, trials):
    def model():
        shapes = prior()
        with numpyro.plate("players", len(hits)):
            numpyro.sample(
                "hits", dist.Binomial(trials, numpyro.sample("rate", dist.Beta(*shapes))), obs=hits
            )

    return model


def no_data(hits, trials):
    """What NumPyro itself costs: no model can be quicker."""
    return prior


def run(name, build, hits, trials) -> tuple[float, float]:
    """Seconds, and the smaller effective sample size of the two hyperparameters for each second."""
    jax.clear_caches()
    start = time.perf_counter()
    mcmc = MCMC(NUTS(build(hits, trials)), num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
    mcmc.run(jax.random.key(0))
    mean, strength = (np.asarray(mcmc.get_samples()[name]) for name in ("mean", "strength"))
    seconds = time.perf_counter() - start
    size = min(effective_sample_size(chain[None]) for chain in (mean, strength))
    print(
        f"| {name} | {seconds:.1f} | {size:.0f} | {size / seconds:.3g} | "
        f"{mean.mean():.4f} | {strength.mean():.1f} |",
        flush=True,
    )
    return seconds, size / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?")
    path = parser.parse_args().csv
    data = pl.read_csv(path)["hits", "at_bats"].to_numpy().T if path else binomial_counts(PLAYERS)
    rng = np.random.default_rng(0)
    trials = rng.choice(data[1], MILLION)
    million = rng.binomial(trials, rng.beta(16.6, 57.7, MILLION)), trials

    print("| Model | Seconds | ESS | ESS a second | Mean | Strength |\n|---" + "|--:" * 5 + "|")
    run("The hyperprior alone", no_data, *data)
    seconds, rate = run("`marginalize`", ours, *data)
    large, _ = run("`marginalize`, 1M simulated groups", ours, *million)
    _, collapsed = run("NumPyro's `BetaBinomial`", beta_binomial, *data)
    _, full = run("NumPyro, uncollapsed", uncollapsed, *data)
    print(f"\n{rate / max(collapsed, full):.3g}x the better peer's ESS a second (target 10x).")
    print(f"1M groups take {large / seconds:.2g} times as long (target at most 5).")


if __name__ == "__main__":
    main()
