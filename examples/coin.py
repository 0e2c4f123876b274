"""A coin, observed as a distribution: Bernoulli(k / n), counted n times, is k heads in n flips."""

import numpy as np
import numpyro.distributions as dist
from matplotlib.figure import Figure

import bayesjax as bj
from examples.pictures import save


def main() -> None:
    model = bj.BernoulliModel(bj.Beta(2.0, 5.0))
    flips = model.condition([1, 1, 1, 1, 0], axis=0).belief
    print(f"4 heads in 5 flips:        {flips}")

    figure, theta = Figure(), np.linspace(0, 1, 400)
    axes = figure.add_subplot(xlabel="probability of heads", title="Observing Bernoulli(0.8)")
    axes.plot(theta, np.exp(model.belief.log_prob(theta)), "k:", label="prior")
    for count in (1, 5, 50):
        belief = model.update(model.expected_statistics(dist.Bernoulli(0.8), count=count)).belief
        print(f"Bernoulli(0.8), count {count:>2}:  {belief}")
        axes.plot(theta, np.exp(belief.log_prob(theta)), label=f"count {count}")
    axes.legend()
    save(figure, "coin")


if __name__ == "__main__":
    main()
