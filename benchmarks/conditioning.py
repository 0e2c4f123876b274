"""Expected statistics in closed form, against an ordinary update; and by quadrature."""

import math

import numpy as np
import numpyro.distributions as dist
from scipy import integrate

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


def by_quadrature() -> Job:
    """E[log x] under Gammas. SciPy's `quad` takes 500 of them, and its time is scaled up."""
    shapes, shared = np.random.default_rng(1).uniform(2, 9, 5000), 500
    model, observed = bj.GammaRateModel(bj.Gamma(1, 1), shape=2), dist.Gamma(shapes)

    def one(shape):
        def term(x):
            return math.log(x) * x ** (shape - 1) * math.exp(-x)

        return integrate.quad(term, 0, np.inf)[0] / math.gamma(shape)

    return Job(
        lambda: model.expected_statistics(observed, count=1).log_base,
        {"SciPy quad": lambda: np.array(list(map(one, shapes[:shared])))},
        None,
        rtol=1e-7,
        digest=lambda found: np.asarray(found)[:shared],
        peer_share=shared / len(shapes),
    )


JOBS = {
    "Expected statistics of 1M Bernoullis, and update": lambda: closed_form(normal=False),
    "Expected statistics of 1M Normals, and update": lambda: closed_form(normal=True),
    "Expected statistics of 5,000 Gammas, by quadrature": by_quadrature,
}
