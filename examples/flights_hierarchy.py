"""Full hierarchical Bayes for the flights of `flights.py`, with their rates integrated out."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from matplotlib.figure import Figure
from numpyro.infer import MCMC, NUTS

import bayesjax as bj
from examples.flights import EMPTY, read_flights
from examples.pictures import save


def model(stats: bj.Statistics) -> None:
    mean = numpyro.sample("mean", dist.Uniform(0, 1))
    strength = numpyro.sample("strength", dist.LogNormal(2, 2))
    prior = bj.Beta(mean * strength, (1 - mean) * strength)
    bj.sites.marginalize("rate", bj.BernoulliModel(prior), stats)


def main() -> None:
    table = EMPTY.update(read_flights().dropna(subset="late"), x="late")
    stats, names = table.statistics, table.keys.astype(str).agg(" ".join, axis=1)

    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
    mcmc.run(jax.random.key(0), stats)
    mcmc.print_summary()
    samples = mcmc.get_samples()
    rates = np.asarray(bj.sites.draw_groups(jax.random.key(1), model, samples, stats)["rate"])

    worst = np.bincount(rates.argmax(1)) / len(rates)
    for flight in worst.argsort()[::-1][:3]:
        print(f"P({names[flight]} is the most often late) = {worst[flight]:.2f}")

    figure, flown = Figure(figsize=(10, 4)), np.asarray(stats.counts.sum(-1))
    left, right = figure.subplots(1, 2)
    left.scatter(samples["mean"], samples["strength"], s=4)
    left.set(xlabel="mean rate", ylabel="strength", title="The shared prior")
    right.scatter(flown, stats.successes / flown, s=3, color="0.7", label="raw")
    right.scatter(flown, rates.mean(0), s=3, label="posterior mean")
    right.set(xscale="log", xlabel="flights", ylabel="share late", title="Each flight number")
    right.legend()
    save(figure, "flights_hierarchy")


if __name__ == "__main__":
    main()
