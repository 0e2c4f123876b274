"""Decisions, fits and NumPyro sites."""

import jax
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import log_density
from scipy.special import betaln

import bayesjax as bj
from benchmarks.fits import beta_binomial, lbfgsb
from benchmarks.harness import Job
from benchmarks.matrix.cases import KEY, RANDOM, case, counts, generator, job, some

MODEL = bj.BinomialModel(bj.Beta(1, 1))


def experiments(size):
    x, trials = counts((size // 2, 2))
    return 1.0 + x, 1.0 + trials - x


def by_draws(name, ours, summary, atol):
    """The peer takes 10,000 draws of each arm, for two digits."""

    @case(name, "plain")
    def _(size, interface):
        (a, b), (part, options), rng = experiments(size), some(size // 2, 200), generator()

        def numpy():
            return summary(rng.beta(a[part], b[part], (10_000, *a[part].shape)))

        return job(interface, ours, bj.Beta(a, b), peer=numpy, atol=atol, **options)


by_draws("P(best)", bj.probability_best, lambda x: (x > x[..., ::-1]).mean(0), 0.03)
by_draws(
    "P(lift above 10%)",
    lambda arms: bj.lift(arms).sf(0.1),
    lambda x: (x[..., 1] > 1.1 * x[..., 0]).mean(0),
    0.03,
)


@case("Thompson sampling")
def _(size, interface):
    (a, b), rng = experiments(size), generator()
    numpy = lambda: rng.beta(a, b).argmax(1)  # noqa: E731
    return job(interface, bj.thompson_sample, KEY, bj.Beta(a, b), peer=numpy, **RANDOM)


@case("Bayes factor")
def _(size, interface):
    x, trials = counts((size // 2, 2))

    def scipy():
        failures = trials - x
        return betaln(1 + x, 1 + failures).sum(1) - betaln(1 + x.sum(1), 1 + failures.sum(1))

    stats = MODEL.statistics(x, trials=trials, axis=())
    return job(interface, bj.log_bayes_factor, MODEL, stats, peer=scipy, atol=1e-6)


@case("`fit` of a Beta")
def _(size, interface):
    x, trials = counts(size)

    def ours(x, trials):
        return bj.fit(MODEL, MODEL.statistics(x, trials=trials, axis=())).model

    def scipy():
        mean = x.sum() / trials.sum()
        return lbfgsb(beta_binomial, (10 * mean, 10 * (1 - mean)), x, trials)

    return job(interface, ours, x, trials, peer=scipy, rtol=1e-3)


def gradient_job(ours, theirs, point) -> Job:
    """One step of NUTS or SVI: the compiled gradient of a model's log density."""

    def step(model):
        gradient = jax.jit(jax.grad(lambda point: log_density(model, (point,), {}, {})[0]))
        return lambda: gradient(point)

    # The gradient of JAX's `betaln` is right to about five digits.
    return Job(step(ours), {"peer": step(theirs)}, None, rtol=1e-4)


@case("Gradient of `marginalize`", "site", "site in a plate")
def _(size, interface):
    x, trials = counts(size)
    stats = MODEL.statistics(x, trials=trials, axis=())

    def ours(point):
        bj.sites.marginalize("x", bj.BinomialModel(bj.Beta(*point)), stats)

    def plated(point):
        with numpyro.plate("groups", size):
            ours(point)

    def theirs(point):
        numpyro.sample("x", dist.BetaBinomial(*point, trials), obs=x)

    return gradient_job(ours if interface == "site" else plated, theirs, (2.0, 9.0))


@case("Gradient of `observe`, on summaries", "site")
def _(size, interface):
    rng, count = generator(), counts(size)[1]
    mean, variance = jax.device_put((rng.normal(size=size), rng.lognormal(size=size)))
    summaries = bj.Summary(mean, variance, ddof=0)

    def ours(point):
        bj.sites.observe("x", dist.Normal(*point), summaries, count=count)

    def by_hand(point):
        each = dist.Normal(*point).log_prob(mean) - variance / (2 * point[1] ** 2)
        numpyro.factor("x", count * each)

    return gradient_job(ours, by_hand, (0.3, 1.5))
