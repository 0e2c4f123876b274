"""What each plot draws, read back from its Axes."""

import io

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bayesjax as bj
from tests.catalogue import NIG, assert_trees_close

MODEL = bj.BinomialModel(bj.Beta(2.0, 5.0))
AWKWARD = ["$\\frac{$", "_hidden", "<b>"]
ROWS = {"k": AWKWARD, "y": [1, 18, 3], "n": [10, 20, 5]}


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO())  # a label read as a formula fails here


@pytest.fixture(scope="module")
def table():
    return bj.PosteriorTable(MODEL, by="k").update(ROWS, x="y", trials="n")


@pytest.mark.slow
def test_prior_and_posterior(ax):
    assert bj.plots.prior_and_posterior(MODEL, bj.Beta(30.0, 20.0), ax=ax) is ax
    for line, law in zip(ax.lines, [stats.beta(2, 5), stats.beta(30, 20)], strict=True):
        assert_trees_close(line.get_ydata(), law.pdf(line.get_xdata()), 1e-9)
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert_trees_close((shaded.min(), shaded.max()), stats.beta(30, 20).interval(0.95), 1e-9)


def test_sequence(ax, table):
    bj.plots.sequence(table.posterior, AWKWARD, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == AWKWARD
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in ax.lines]
    assert_trees_close(np.array(peaks), table.posterior.belief.mode, 0, 0.005)


def test_simplex(ax):
    bj.plots.simplex(bj.Dirichlet([2e4, 1e4, 1e4]), AWKWARD, ax=ax)
    densest = ax.collections[0].get_paths()[-1].vertices
    assert_trees_close(densest.mean(0), np.array([0.375, 0.75**0.5 / 4]), 0, 0.002)


def test_a_hurdle_is_ranked_by_its_average(ax):
    model = bj.HurdleModel(bj.Beta(3.0, 2.0), bj.ExponentialModel(bj.Gamma(5.0, 10.0)))
    rows = {"k": list("aaabbbccc"), "x": [1, 1, 1, 0, 0, 60, 0, 9, 9]}
    table = bj.PosteriorTable(model, by="k").update(rows, x="x")
    bj.plots.ranked_intervals(table, top=2, mass=0.8, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "c"]

    def cdf(average, a, b, shape, rate):
        return stats.beta(a, b).expect(lambda p: stats.gamma.sf(p * rate / average, shape))

    (lower, upper), median = ax.collections[0].get_segments()[0][:, 0], ax.lines[0].get_xdata()[0]
    levels = [cdf(x, 4, 4, 6, 70) for x in (lower, median, upper)]
    levels.append(cdf(ax.lines[1].get_xdata()[0], 3, 2, 5, 10))
    np.testing.assert_allclose(levels, [0.1, 0.5, 0.9, 0.5], atol=0.03)


def test_ranked_intervals(ax, table):
    bj.plots.ranked_intervals(table, top=-2, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [AWKWARD[0], AWKWARD[2]]
    assert_trees_close(
        tuple(ax.collections[0].get_segments()[1][:, 0]), stats.beta(5, 7).interval(0.95), 1e-9
    )


def test_shrinkage(ax, table):
    _, own, shrunk = bj.plots.shrinkage(table, ax=ax).collections
    assert_trees_close(sorted(own.get_offsets().tolist()), [[5, 0.6], [10, 0.1], [20, 0.9]])
    assert_trees_close(
        sorted(shrunk.get_offsets().tolist()), [[5, 5 / 12], [10, 3 / 17], [20, 20 / 27]]
    )


def test_evidence_surface(ax):
    x = np.random.default_rng(0).normal(3, 2, 400)
    fitted = bj.NormalMeanModel(bj.Normal(x.mean(), (x.var() - 1) ** 0.5), scale=1.0)
    bj.plots.evidence_surface(fitted, fitted.statistics(x, axis=()), ax=ax)
    within_one_nat = ax.collections[0].get_paths()[-1].vertices[:, 0]
    ends = x.mean() + np.array([-1, 1]) * (2 * x.var() / 400) ** 0.5
    assert_trees_close(np.array([within_one_nat.min(), within_one_nat.max()]), ends, 0, 0.005)


@pytest.mark.slow
def test_predictive_check(ax):
    x = np.random.default_rng(0).poisson(2, 500)
    posterior = bj.PoissonModel(bj.Gamma(1.0, 1.0)).condition(x, axis=0)
    bj.plots.predictive_check(posterior, x, jax.random.key(0), ax=ax)
    counts, edges, _ = ax.patches[1].get_data()
    assert_trees_close(counts, 500 * stats.poisson(x.mean()).pmf(edges[1:] - 0.5), 0, 4)
    assert ax.lines[0].get_ydata().sum() == 500


def test_a_prior_or_a_simulation_far_from_the_data_still_shows(ax):
    bj.plots.prior_and_posterior(bj.Beta(20.0, 80.0), bj.Beta(9000.0, 1000.0), ax=ax)
    assert ax.lines[0].get_ydata().max() == pytest.approx(stats.beta(20, 80).pdf(19 / 98), 1e-3)
    model, nulls = bj.PoissonModel(bj.Gamma(500.0, 10.0)), np.append(np.nan, np.ones(99))
    bj.plots.predictive_check(model, 0 * nulls, jax.random.key(0), exposure=nulls, draws=20, ax=ax)
    assert ax.patches[1].get_data().values.sum() > 80


def test_the_wrong_kind_of_belief_is_named(ax):
    with pytest.raises(TypeError, match="marginal"):
        bj.plots.prior_and_posterior(NIG, NIG, ax=ax)
    with pytest.raises(ValueError, match="three categories"):
        bj.plots.simplex(bj.Dirichlet([1.0, 1.0]), ax=ax)
