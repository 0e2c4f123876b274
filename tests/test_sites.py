"""The NumPyro sites, and inference through them."""

import pickle
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.contrib.control_flow import scan
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.util import log_density
from scipy import stats

import bayesjax as bj
from examples import new_york
from tests.catalogue import assert_trees_close, every_layout

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("numpyro_broadcasting")


def total(model, *args):
    return log_density(handlers.seed(model, 0), args, {}, {})[0]


def sampled(kernel, draws, *args):
    mcmc = MCMC(kernel, num_warmup=1000, num_samples=draws, progress_bar=False)
    mcmc.run(KEY, *args)
    return mcmc


def standard_error(draws):
    return np.std(draws) / np.sqrt(effective_sample_size(np.asarray(draws)[None]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "flat_prior", "mu", "sigma"),
    [
        (1, False, 8.10452, 1.94030),
        (1, True, 8.04253, 1.80646),
        (2, False, 8.12477, 2.05409),
        (2, True, 8.07659, 1.96262),
    ],
)
def test_new_york_posterior_means(sample, flat_prior, mu, sigma):
    draws = new_york.posterior(new_york.SAMPLES[sample], flat_prior)
    for name, expected in {"mu": mu, "sigma": sigma}.items():
        assert abs(draws[name].mean() - expected) < 4 * standard_error(draws[name])


RATES, MEANS = np.array([1.0, 2, 3, 4]), np.array([0.5, 1, 4, 2])
EACH = np.array(
    [stats.poisson(m).expect(stats.poisson(r).logpmf) for r, m in zip(RATES, MEANS, strict=True)]
)


@pytest.mark.slow
def test_plates_subsampling_scale_and_mask():
    def model(size=None, mask=True, scale=1.0):
        with (
            handlers.substitute(data={"items": jnp.array([3, 1])} if size else {}),
            numpyro.plate("items", 4, subsample_size=size) as i,
            handlers.mask(mask=mask),
            handlers.scale(scale=scale),
        ):
            bj.sites.observe("y", dist.Poisson(RATES[i]), dist.Poisson(MEANS[i]), count=3)

    kept = np.array([True, False, True, True])
    assert_trees_close(total(model), 3 * EACH.sum(), 1e-9)
    assert_trees_close(total(model, 2), 3 * 2 * EACH[[3, 1]].sum(), 1e-9)
    assert_trees_close(total(model, None, kept, 0.5), 1.5 * EACH[kept].sum(), 1e-9)
    assert handlers.trace(model).get_trace()["y"]["infer"]["method"] == "sum"


@pytest.mark.parametrize(
    "likelihood",
    [
        dist.Exponential,
        lambda rate: dist.Gamma(2.0, rate),
        lambda rate: lambda y: rate * jnp.log(y),
    ],
    ids=["closed form", "quadrature", "function"],
)
def test_masked_observations_may_hold_anything(likelihood):
    def model(rate, low, mask):
        with numpyro.plate("items", len(low)), handlers.mask(mask=mask):
            bj.sites.observe("y", likelihood(rate), dist.Uniform(low, 5.0), count=2)

    both = jax.jit(jax.value_and_grad(lambda *args: total(model, *args)))
    mask = np.array([True, False, False])
    dirty, clean = both(1.5, np.array([1, -3, np.nan]), mask), both(1.5, np.ones(3), mask)
    assert_trees_close(dirty, clean)
    assert np.isnan(both(1.5, np.array([1, -3, 1.0]), np.ones(3, bool))[0])


@pytest.mark.parametrize(
    ("likelihood", "observed", "message"),
    [
        (dist.Normal(), dist.Normal(), "needs length 100"),
        (dist.Normal(np.zeros((100, 1))), dist.Normal(), "needs length 100"),
        (dist.Normal(np.zeros((100, 1))), dist.Normal(np.zeros(100)), "pair every element"),
        (jnp.sum, lambda key: jax.random.normal(key, (100,)), "needs length 100"),
        (jnp.sum, dist.Normal(np.zeros(100)), "a value for each"),
    ],
)
def test_a_shape_that_a_plate_would_count_twice_raises(likelihood, observed, message):
    with numpyro.plate("items", 100), pytest.raises(ValueError, match=message):
        bj.sites.observe("y", likelihood, observed, count=1, key=KEY)


@pytest.mark.slow
def test_a_support_that_follows_a_parameter_rejects_instead_of_raising():
    def model(top):
        bj.sites.observe("y", dist.Uniform(0.0, top), bj.Quantiles([0, 1], [1, 2]), count=3)

    assert total(model, 1.5) == -np.inf
    assert_trees_close(total(model, 4.0), -3 * np.log(4))


def test_a_summary_equals_its_rows():
    x, likelihood = np.array([1.0, 4, 2, 7]), dist.Normal(2.0, 3.0)
    summary = bj.Summary(x.mean(), x.var(ddof=1), ddof=1)
    found = total(lambda: bj.sites.observe("y", likelihood, summary, count=4))
    assert_trees_close(found, stats.norm(2, 3).logpdf(x).sum())


def noisy_mean(**options):
    """The exact posterior is normal, with mean 2·10 / 11 and variance 1 / 11."""
    loc = numpyro.sample("loc", dist.Normal())
    sampler = lambda key: 2 + jax.random.normal(key)  # noqa: E731
    bj.sites.observe("y", dist.Normal(loc), sampler, count=10, **options)


def test_monte_carlo_is_opt_in_and_the_error_names_the_route():
    with pytest.raises(ValueError, match=r"Under NUTS the draws are frozen.*PseudoMarginal"):
        total(noisy_mean)
    with pytest.raises(ValueError, match="needs a random key"):
        log_density(noisy_mean, (), {"method": "monte_carlo"}, {"loc": 0.0})
    with pytest.raises(ValueError, match="count must be finite and not negative"):
        bj.sites.observe("y", dist.Normal(), dist.Normal(), count=-1)


@pytest.mark.slow
def test_svi_draws_afresh_at_each_step():
    """Two frozen draws would leave the mean about 0.6 away."""

    def model():
        noisy_mean(method="monte_carlo", points=2)

    guide = numpyro.infer.autoguide.AutoNormal(model)
    svi = SVI(model, guide, numpyro.optim.Adam(lambda i: 0.05 / (1 + i / 200)), Trace_ELBO())
    found = svi.run(KEY, 20_000, progress_bar=False).params
    assert_trees_close(
        (found["loc_auto_loc"], found["loc_auto_scale"]), (20 / 11, 11**-0.5), 0, 0.03
    )


def test_the_adjustment_removes_the_bias_of_the_exponential():
    log_densities = np.random.default_rng(0).normal(-1.0, 1.0, (100, 100_000))
    adjusted = np.exp(bj.sites.adjusted_log_likelihood(log_densities, count=10) + 10)
    assert adjusted.mean() == pytest.approx(1, abs=0.02)
    assert np.exp(10 * log_densities.mean(0) + 10).mean() > 1.5


@pytest.mark.slow
def test_pseudo_marginal_matches_the_exact_posterior():
    """The estimate's variance depends on the scale, so leaving out the adjustment shows."""
    observed, model = dist.Normal(0.0, 1.0), bj.NormalPrecisionModel(bj.Gamma(2.0, 1.0), loc=0.0)
    exact = model.update(model.expected_statistics(observed, count=10)).belief

    def numpyro_model():
        precision = numpyro.sample("precision", model.belief.to_numpyro())
        likelihood = dist.Normal(0.0, precision**-0.5)
        bj.sites.observe(
            "y", likelihood, observed.sample, count=10, method="monte_carlo", points=400
        )

    mcmc = sampled(bj.sites.PseudoMarginal(numpyro_model), 100_000)
    draws = np.asarray(mcmc.get_samples()["precision"])
    assert abs(draws.mean() - exact.mean) < 4 * standard_error(draws) < 0.03
    assert draws.var() == pytest.approx(float(exact.variance), rel=0.05)
    assert 0.3 < mcmc.get_extra_fields()["noise"].mean() < 1


@pytest.mark.slow(but=["weibull"])
@every_layout
def test_marginalize_adds_the_evidence_by_every_route(case):
    statistics = case.model.statistics(**case.rows(30), groups=np.arange(30) % 5)
    each = case.model.log_evidence(statistics)

    def summed(model, statistics):
        return total(lambda: bj.sites.marginalize("y", model, statistics))

    expected = jax.value_and_grad(lambda model: model.log_evidence(statistics).sum())(case.model)
    found = jax.jit(jax.value_and_grad(lambda model: summed(model, statistics)))(case.model)
    assert_trees_close(found, expected, 1e-10, 1e-12)
    assert_trees_close(summed(case.model, statistics), each.sum(), 1e-10)

    def masked(mask):
        with numpyro.plate("groups", 5), handlers.mask(mask=mask):
            bj.sites.marginalize("y", case.model, statistics.spoiled(~mask))

    mask = np.arange(5) != 1
    assert_trees_close(total(masked, mask), each[mask].sum(), 1e-10)


def hierarchy(statistics):
    mean = numpyro.sample("mean", dist.Uniform())
    strength = numpyro.sample("strength", dist.LogNormal(2.0, 2.0))
    prior = bj.Beta(mean * strength, (1 - mean) * strength)
    bj.sites.marginalize("rate", bj.BinomialModel(prior), statistics)


def uncollapsed(x, trials):
    mean = numpyro.sample("mean", dist.Uniform())
    strength = numpyro.sample("strength", dist.LogNormal(2.0, 2.0))
    with numpyro.plate("groups", len(x)):
        rate = numpyro.sample("rate", dist.Beta(mean * strength, (1 - mean) * strength))
        numpyro.sample("x", dist.Binomial(trials, rate), obs=x)


def assert_agrees_with_the_uncollapsed_model(x, trials):
    statistics = bj.BinomialModel(bj.Beta(1, 1)).statistics(x, trials=trials, axis=())
    mcmc = sampled(NUTS(hierarchy), 4000, statistics)
    ours = mcmc.get_samples() | bj.sites.draw_groups(KEY, hierarchy, mcmc.get_samples(), statistics)
    theirs = sampled(NUTS(uncollapsed), 4000, x, trials).get_samples()
    for part in (lambda s: s["mean"], lambda s: np.log(s["strength"]), lambda s: s["rate"][:, -1]):
        error = np.hypot(standard_error(part(ours)), standard_error(part(theirs)))
        assert abs(part(ours).mean() - part(theirs).mean()) < 4 * error
        assert part(ours).std() == pytest.approx(float(part(theirs).std()), rel=0.12)
    return mcmc


@pytest.mark.slow
def test_marginalize_agrees_with_the_uncollapsed_model_and_opens_in_arviz():
    rng = np.random.default_rng(0)
    trials = rng.integers(10, 60, 40)
    mcmc = assert_agrees_with_the_uncollapsed_model(
        rng.binomial(trials, rng.beta(2, 9, 40)), trials
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ announces its next version on import
        import arviz

        summary = arviz.summary(arviz.from_numpyro(mcmc))
    assert list(summary.index) == ["mean", "strength"]


def test_misuse_of_marginalize_is_named():
    model = bj.BinomialModel(bj.Beta(1, 1))
    statistics = model.statistics([1, 2], trials=5, axis=())
    with numpyro.plate("groups", 7), pytest.raises(ValueError, match="needs length 7"):
        bj.sites.marginalize("y", model, statistics)
    with pytest.raises(ValueError, match=r"not finite in group \[1\]"):
        bj.sites.marginalize("y", model, statistics.spoiled(np.array([False, True])))
    with pytest.raises(ValueError, match="lacks the site 'strength'"):
        bj.sites.draw_groups(KEY, hierarchy, {"mean": np.full(3, 0.5)}, statistics)
    by_chain = dict.fromkeys(("mean", "strength"), np.full((2, 7), 0.5))
    with pytest.raises(ValueError, match="group_by_chain"):
        bj.sites.draw_groups(KEY, hierarchy, by_chain, statistics)


def test_groups_are_drawn_in_full_from_a_subsampled_model_and_inside_scan():
    counts = bj.BinomialModel(bj.Beta(1, 1)).statistics([100, 500, 900], trials=1000, axis=())

    def model():
        prior = bj.BinomialModel(bj.Beta(numpyro.sample("alpha", dist.Exponential()), 1.0))
        with numpyro.plate("groups", 3, subsample_size=2) as i:
            bj.sites.marginalize("plated", prior, counts[i])

        def step(_, one):
            numpyro.sample("drift", dist.Normal())
            return bj.sites.marginalize("scanned", prior, one), None

        scan(step, None, counts)

    samples = {"alpha": np.ones(50), "drift": np.zeros((50, 3))}
    for draws in bj.sites.draw_groups(KEY, model, samples).values():
        assert_trees_close(draws.mean(0), np.array([0.1, 0.5, 0.9]), 0, 0.01)


def scanned_days():
    scan(lambda *_: (noisy_day(), None), None, None, length=4)


def noisy_day():
    bj.sites.observe("y", lambda y: y, jax.random.normal, count=2, method="monte_carlo", points=400)


def days_with_a_parameter():
    numpyro.sample("loc", dist.Normal())
    with handlers.scale(scale=3.0):
        scanned_days()


def test_pseudo_marginal_sees_scaled_sites_inside_scan_and_pickles():
    mcmc = pickle.loads(pickle.dumps(sampled(bj.sites.PseudoMarginal(days_with_a_parameter), 500)))
    assert mcmc.get_extra_fields()["noise"].mean() == pytest.approx(2 * 3 * 2 / 20, rel=0.05)
    pickle.dumps(handlers.trace(handlers.seed(noisy_day, 0)).get_trace()["y"]["infer"])


@pytest.mark.slow
def test_a_wide_count_built_inside_the_model_is_summed_under_jit():
    def model(rate):
        bj.sites.observe("y", dist.Poisson(rate), dist.NegativeBinomial2(100.0, 2.0), count=10)

    assert jax.jit(jax.grad(lambda rate: total(model, rate)))(50.0) == pytest.approx(10, rel=1e-6)


@pytest.mark.slow
def test_a_function_is_not_evaluated_where_the_count_is_zero():
    def model(a):
        observed = dist.Beta(np.array([2.0, 2.0]), 2.0)
        bj.sites.observe(
            "y", lambda y: jnp.log(a) + (a - 1) * jnp.log1p(-y), observed, count=[1, 0]
        )

    assert jax.grad(lambda a: total(model, a))(2.0) == pytest.approx(-1 / 3)
