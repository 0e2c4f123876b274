"""Every model against the laws of updating, and against prior × likelihood by quadrature."""

import jax
import numpy as np
import pytest
from scipy import integrate, optimize, stats

import bayesjax as bj
from bayesjax.testing import check_model
from tests.catalogue import CASES, assert_trees_close, every_case


def test_the_catalogue_holds_every_model():
    exported = {getattr(bj, name) for name in bj.__all__ if name.endswith("Model")} - {bj.Model}
    assert {type(case.model) for case in CASES.values()} == exported


@every_case
def test_laws(case):
    check_model(case.model, **case.rows(7))


class NotAdditive(bj.ExponentialModel):
    def increment(self, stats):
        return stats.count, stats.total**2


class ConstantInEvidence(bj.ExponentialModel):
    def log_base(self, stats):
        return 0.1 + 0 * stats.count


@pytest.mark.parametrize("broken", [NotAdditive, ConstantInEvidence])
def test_check_model_names_the_broken_law(broken):
    with pytest.raises(AssertionError, match=f"{broken.__name__} breaks this law: One update"):
        check_model(broken(bj.Gamma(2.0, 1.0)), [0.3, 1.5, 0.2, 2.0])


def test_check_model_needs_enough_rows():
    with pytest.raises(ValueError, match="at least 4 rows"):
        check_model(CASES["bernoulli"].model, [1, 0])


def integral(belief, function):
    """∫ prior(θ) · function(θ) dθ, with SciPy's densities."""
    fields = [np.asarray(value) for value in vars(belief).values()]
    if isinstance(belief, bj.Dirichlet):
        u, w = np.polynomial.legendre.leggauss(30)
        grid = list(zip((u + 1) / 2, w / 2, strict=True))
        prior = stats.dirichlet(*fields)
        # Squaring removes the half powers, so that the rule is exact.
        return sum(
            wu * wv * 4 * u**3 * v * prior.pdf(p) * function(p)
            for u, wu in grid
            for v, wv in grid
            for p in [np.array([1 - u * u, u * u * v * v, u * u * (1 - v * v)])]
        )
    if isinstance(belief, bj.NormalInverseGamma):
        loc, kappa, a, b = fields
        z, w = np.polynomial.hermite_e.hermegauss(150)

        def given(variance):
            means = loc + z * np.sqrt(variance / kappa)
            inner = w @ function((means[:, None], variance)) / np.sqrt(2 * np.pi)
            return inner * stats.invgamma.pdf(variance, a, scale=b)

        return integrate.quad(given, 0, np.inf, epsabs=0, epsrel=1e-11)[0]
    prior = {
        bj.Beta: stats.beta,
        bj.Gamma: lambda a, b: stats.gamma(a, scale=1 / b),
        bj.Normal: stats.norm,
    }[type(belief)](*fields)
    limits = prior.ppf(1e-16), prior.isf(1e-16)
    return integrate.quad(lambda t: prior.pdf(t) * function(t), *limits, epsabs=0, epsrel=1e-11)[0]


@every_case
def test_evidence_and_posterior_match_quadrature(case):
    rows, weights = case.rows(4), np.array([1.0, 1.0, 2.0, 0.0])
    statistics = case.model.statistics(**rows, axis=0, weights=weights)

    def likelihood(theta):
        return np.exp(case.likelihood(theta, **rows) @ weights)

    evidence = integral(case.model.belief, likelihood)
    assert case.model.log_evidence(statistics) == pytest.approx(np.log(evidence), abs=1e-9)

    posterior = case.model.update(statistics).belief
    theta = jax.device_get(case.model.belief.mean)
    bayes = float(case.model.belief.log_prob(theta)) + np.log(likelihood(theta) / evidence)
    assert posterior.log_prob(theta) == pytest.approx(bayes, abs=1e-9)


@every_case
def test_maximum_likelihood_maximises_scipys_likelihood(case):
    rows = case.rows(40)
    statistics = case.model.statistics(**rows, groups=np.zeros(40, int), num_groups=2)
    estimates = np.asarray(case.model.maximum_likelihood(statistics))
    estimate, empty = estimates.T if isinstance(case.model, bj.NormalModel) else estimates

    def loss(theta):
        theta = theta / theta.sum() if len(theta) == 3 else theta if len(theta) == 2 else theta[0]
        return -case.likelihood(theta, **rows).sum()

    start = np.atleast_1d(estimate) * 1.05
    best = optimize.minimize(loss, start, method="Nelder-Mead", options={"fatol": 1e-12})
    assert loss(np.atleast_1d(estimate)) == pytest.approx(best.fun, abs=1e-7)
    assert np.isnan(empty).all()


def test_the_three_estimators():
    model = bj.BinomialModel(bj.Beta(2.0, 2.0))
    statistics = model.statistics(3, trials=10)
    belief = model.update(statistics).belief
    estimates = belief.mean, belief.mode, model.maximum_likelihood(statistics)
    assert_trees_close(estimates, (5 / 14, 4 / 12, 3 / 10))


def test_statistics_do_not_depend_on_the_models_constants():
    x = [0.3, 1.9, -0.4]
    for first, second in [
        [bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=s) for s in (1.0, 3.0)],
        [bj.NormalPrecisionModel(bj.Gamma(1.0, 1.0), loc=m) for m in (0.0, 5.0)],
    ]:
        assert_trees_close(first.statistics(x, axis=0), second.statistics(x, axis=0), rtol=0)


def test_a_constant_for_each_group_equals_a_column():
    x, scale = np.array([28.0, 8.0, -3.0]), np.array([15.0, 10.0, 16.0])
    prior = bj.Normal(5.0, 4.0)
    by_group, by_row = bj.NormalMeanModel(prior, scale), bj.NormalMeanModel(prior)
    assert_trees_close(
        by_group.condition(x, axis=()).belief, by_row.condition(x, scale=scale, axis=()).belief
    )
    expected = stats.norm.logpdf(x, 5.0, np.hypot(4.0, scale))
    assert_trees_close(by_group.log_evidence(by_group.statistics(x, axis=())), expected)


def test_a_vague_prior_far_away_does_not_swamp_the_data():
    posterior = bj.NormalMeanModel(bj.Normal(1e9, 1e15), scale=1e-6).condition(1.234e-3)
    assert posterior.belief.loc == pytest.approx(1.234e-3, rel=1e-14, abs=0)
