"""Every model against the laws of updating, and against prior × likelihood by quadrature."""

import jax
import numpy as np
import pytest
from scipy import stats

import bayesjax as bj
from bayesjax.testing import check_model
from tests.catalogue import CASES, assert_trees_close, cases, every_case
from tests.integrals import prior_rule


def test_the_catalogue_holds_every_model():
    exported = {getattr(bj, name) for name in bj.__all__ if name.endswith("Model")} - {bj.Model}
    assert {type(case.model) for case in CASES.values()} == exported


@pytest.mark.slow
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


@pytest.mark.slow(but=["a user's family", "vector precision"])
@cases(but=["hypergeometric"])
def test_evidence_and_posterior_match_quadrature(case):
    rows, weights = case.rows(4), np.array([1.0, 1.0, 2.0, 0.0])
    statistics = case.model.statistics(**rows, axis=0, weights=weights)

    def log_likelihood(theta):
        each = [case.likelihood(theta, **{k: c[row] for k, c in rows.items()}) for row in range(3)]
        return np.tensordot(weights[:3], each, 1)

    nodes, masses = prior_rule(case.model.belief, corner=rows["x"][:3].max())
    masses = masses * np.exp(log_likelihood(nodes))
    tolerance = 2e-6 if case is CASES["vectors"] else 1e-9  # five dimensions allow few nodes
    assert case.model.log_evidence(statistics) == pytest.approx(np.log(masses.sum()), abs=tolerance)

    posterior = case.model.update(statistics).belief
    theta = jax.device_get(posterior.mean)
    bayes = float(case.model.belief.log_prob(theta)) + log_likelihood(theta) - np.log(masses.sum())
    assert posterior.log_prob(theta) == pytest.approx(bayes, abs=tolerance)

    def average(values):
        return np.tensordot(masses / masses.sum(), values, 1)

    mean = jax.tree.map(average, nodes)
    variance = jax.tree.map(lambda values, centre: average((values - centre) ** 2), nodes, mean)
    if isinstance(posterior, bj.VonMises):
        resultant = average(np.exp(1j * nodes))
        mean, variance = np.angle(resultant), 1 - abs(resultant)
    assert_trees_close((posterior.mean, posterior.variance), (mean, variance), 500 * tolerance)


@pytest.mark.slow(
    but=[
        "gamma",
        "normal",
        "normal mean, row scales",
        "normal variance",
        "regression",
        "uniform",
        "vector covariance",
        "vector mean",
        "vector precision",
        "von mises",
    ]
)
@cases(but=["hypergeometric"])
def test_maximum_likelihood_maximises_scipys_likelihood(case):
    rows = case.rows(40)
    statistics = case.model.statistics(**rows, groups=np.zeros(40, int), num_groups=2)
    leaves, structure = jax.tree.flatten(jax.device_get(case.model.maximum_likelihood(statistics)))
    assert all(np.isnan(leaf[1]).all() for leaf in leaves)

    def likelihood(size, rng):
        def moved(leaf):
            change = size * rng.normal(size=leaf.shape)
            return leaf * (1 + change + change.T)

        theta = jax.tree.unflatten(structure, [moved(leaf[0]) for leaf in leaves])
        on_simplex = isinstance(case.model.belief, bj.Dirichlet)
        return case.likelihood(theta / theta.sum() if on_simplex else theta, **rows).sum()

    rng = np.random.default_rng(0)
    assert likelihood(0, rng) > max(likelihood(1e-5, rng) for _ in range(30)) - 1e-12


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


@pytest.mark.slow
def test_a_vague_prior_far_away_does_not_swamp_the_data():
    posterior = bj.NormalMeanModel(bj.Normal(1e9, 1e15), scale=1e-6).condition(1.234e-3)
    assert posterior.belief.loc == pytest.approx(1.234e-3, rel=1e-14, abs=0)
