"""Beta-binomial evidences and their gradient."""

from functools import partial

import jax
from scipy.special import betaln, digamma, gammaln

import bayesjax as bj
from benchmarks.data import MILLION, binomial_counts
from benchmarks.harness import Job

ALPHA, BETA = 2.0, 5.0


def evidences(size: int = MILLION) -> Job:
    x, trials = binomial_counts(size)
    model = bj.BinomialModel(bj.Beta(ALPHA, BETA))

    def ours():
        return model.log_evidence(model.statistics(x, trials=trials, axis=()))

    def scipy():
        failures = trials - x
        coefficient = gammaln(trials + 1) - gammaln(x + 1) - gammaln(failures + 1)
        return coefficient + betaln(ALPHA + x, BETA + failures) - betaln(ALPHA, BETA)

    return Job(ours, {"SciPy": scipy}, target=4, atol=1e-9)


def gradient(jit: bool) -> Job:
    """Both sides start from their sufficient statistics, as inside an optimiser's loop."""
    x, trials = binomial_counts(MILLION)
    model = bj.BinomialModel(bj.Beta(ALPHA, BETA))
    stats = model.statistics(x, trials=trials, axis=())
    successes, failures, count = x * 1.0, (trials - x) * 1.0, trials * 1.0
    grad = jax.grad(lambda model, stats: model.log_evidence(stats).sum())

    def scipy():
        shared = digamma(ALPHA + BETA + count).sum() - MILLION * digamma(ALPHA + BETA)
        return (
            digamma(ALPHA + successes).sum() - MILLION * digamma(ALPHA) - shared,
            digamma(BETA + failures).sum() - MILLION * digamma(BETA) - shared,
        )

    ours = partial(jax.jit(grad) if jit else grad, model, stats)
    return Job(ours, {"SciPy digamma": scipy}, target=3, rtol=1e-10)


JOBS = {
    "1M evidences from count arrays": evidences,
    "1,000,001 evidences from count arrays": partial(evidences, MILLION + 1),
    "Their gradient, `jit(grad(…))`": partial(gradient, jit=True),
    "Their gradient, `grad(…)` without jit": partial(gradient, jit=False),
}
