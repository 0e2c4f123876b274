"""Expected statistics in closed form, against an ordinary update of the same size."""

import numpy as np
import numpyro.distributions as dist

import bayesjax as bj
from benchmarks.data import MILLION
from benchmarks.harness import Job


def closed_form(normal: bool) -> Job:
    """The distributions are nearly points, so that both sides can be checked against each other."""
    rng = np.random.default_rng(0)
    count = rng.integers(1, 100, MILLION)
    if normal:
        model, x = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1)), rng.normal(size=MILLION)
        observed = dist.Normal(x, np.full(MILLION, 1e-9))
    else:
        model, x = bj.BernoulliModel(bj.Beta(1, 1)), rng.integers(0, 2, MILLION) * 1.0
        observed = dist.Bernoulli(x)
    return Job(
        lambda: model.update(model.expected_statistics(observed, count=count)),
        {"ordinary update": lambda: model.update(model.statistics(x, weights=count, axis=()))},
        target=0.5,
    )


JOBS = {
    "Expected statistics of 1M Bernoullis, and update": lambda: closed_form(normal=False),
    "Expected statistics of 1M Normals, and update": lambda: closed_form(normal=True),
}
