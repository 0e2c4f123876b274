"""What `fit` holds, frees, weighs and searches with, against independent optimisers."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import bayesjax as bj
from tests import fit_sweep
from tests.catalogue import CASES, assert_trees_close

BINOMIAL, POISSON = CASES["binomial"].model, CASES["poisson"].model
RNG = np.random.default_rng(0)
TRIALS = RNG.integers(1, 60, 200)
X = RNG.binomial(TRIALS, RNG.beta(2, 7, 200))
STATS = BINOMIAL.statistics(X, trials=TRIALS, axis=())
LBFGS = optax.lbfgs()
COVARIATES = RNG.normal([0, 2e6], [1, 1e6], (200, 2))


def minimum(loss, start):
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 5000, "maxfev": 5000}
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options).x


def evidence(a, b):
    return stats.betabinom.logpmf(X, TRIALS, a, b)


def test_a_fixed_field_stays_and_has_no_error():
    result = bj.fit(BINOMIAL, STATS, fixed="beta")
    (best,) = np.exp(minimum(lambda logs: -evidence(np.exp(logs[0]), 4.0).sum(), [0.0]))
    assert_trees_close(result.model, (best, 4.0), 1e-6)
    curvature = (
        np.diff([evidence(best + step, 4.0).sum() for step in (-1e-3, 0, 1e-3)], 2)[0] / 1e-6
    )
    assert_trees_close(result.standard_errors, ((-curvature) ** -0.5, 0), 1e-5)
    assert repr(result).splitlines()[-1].split() == ["belief.beta", "4", "fixed"]


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1.0, 1e-9, 1e6])
def test_a_freed_scale_gives_the_analysis_of_variance(unit):
    rng = np.random.default_rng(1)
    x = unit * rng.normal(rng.normal(5, 2, 30), 0.7, (6, 30))
    model = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
    result, within = (
        bj.fit(model, model.statistics(x, axis=0), free="scale"),
        x.var(0, ddof=1).mean(),
    )
    expected = x.mean(), (x.mean(0).var() - within / 6) ** 0.5, within**0.5
    assert_trees_close(result.model, expected, 1e-8)
    assert result.standard_errors.belief.loc == pytest.approx(
        (x.mean(0).var() / 30) ** 0.5, rel=1e-4
    )


def test_a_hyperprior_is_added_to_the_evidence():
    result = bj.fit(BINOMIAL, STATS, hyperprior=lambda model: -2.5 * jnp.log(model.belief.strength))
    best = np.exp(
        minimum(lambda logs: 2.5 * special.logsumexp(logs) - evidence(*np.exp(logs)).sum(), [0, 0])
    )
    assert_trees_close((result.model, result.log_evidence), (*best, evidence(*best).sum()), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("binomial", 50),
        ("multinomial", 20_000),
        ("poisson with exposure", 40_000),
        ("normal mean, row scales", 40_000),
        ("normal", 50),
    ],
)
def test_weights_repeat_groups(name, groups):
    case, weights = CASES[name], np.arange(groups) % 3
    columns = {
        k: np.linspace(1, 9, 4 * groups).round(0 if k == "trials" else 9).reshape(4, -1)
        for k in case.future
    }
    x = case.model.expand(groups).sample_data(jax.random.key(0), 4, **columns)
    statistics = case.model.statistics(x, axis=0, **{k: columns[k] for k in case.observed_columns})
    expected = bj.fit(case.model, statistics[np.repeat(np.arange(groups), weights)])
    result = bj.fit(case.model, statistics, weights=weights)
    assert_trees_close(result[:2], expected[:2], 1e-7)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-3)
    assert_trees_close(result.log_evidence, weights @ result.model.log_evidence(statistics), 1e-11)


@pytest.mark.parametrize("optimizer", [optax.adam(0.05), LBFGS], ids=["adam", "lbfgs"])
def test_any_optax_optimiser_reaches_the_peak_or_says_that_it_did_not(optimizer):
    expected, result = bj.fit(BINOMIAL, STATS), bj.fit(BINOMIAL, STATS, optimizer=optimizer)
    assert result.log_evidence == pytest.approx(float(expected.log_evidence), abs=1e-5)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-2)
    with pytest.raises(RuntimeError, match="did not converge"):
        bj.fit(BINOMIAL, STATS, optimizer=optimizer, max_steps=1)


def test_segments_equal_separate_fits_under_jit_too():
    rng = np.random.default_rng(1)
    ids = rng.permutation(np.repeat([0, 1, 3], [17, 33, 150]))
    with pytest.raises(ValueError, match="Every group is empty in segment 2"):
        bj.fit(BINOMIAL, STATS, segments=ids)
    traced = jax.jit(lambda ids: bj.fit(BINOMIAL, STATS, segments=ids, num_segments=4))
    for result in bj.fit(BINOMIAL, STATS, segments=ids, allow_failure=True), traced(ids):
        assert repr(result) == "4 fits of BinomialModel: 3 at a peak, 1 not identified"
        assert np.isnan(result.model[2].belief.mean)
        for segment in (0, 1, 3):
            expected = bj.fit(BINOMIAL, STATS[ids == segment])
            assert_trees_close(
                (result.model[segment], result.log_evidence[segment]), expected[:2], 1e-7
            )
            errors = (
                fit.standard_error(lambda model: model.belief.mean) for fit in (result, expected)
            )
            assert next(errors)[segment] == pytest.approx(float(next(errors)), rel=1e-3)
    assert not traced(np.append(ids[1:], 4)).converged.any()


@pytest.mark.slow
def test_vmap_fits_each_row():
    results = jax.vmap(lambda row: bj.fit(BINOMIAL, row))(STATS.reshape((2, 100)))
    assert_trees_close(results.model[1], bj.fit(BINOMIAL, STATS[100:]).model, 1e-7)


@pytest.mark.slow
def test_gamma_poisson_regression_agrees_with_statsmodels():
    rng = np.random.default_rng(1)
    exposure = rng.uniform(0.5, 3, 200)
    x = rng.poisson(exposure * rng.gamma(3, np.exp(0.5 + COVARIATES @ [0.4, -3e-7]) / 3))
    statistics = POISSON.statistics(x, exposure=exposure, axis=())
    result = bj.fit(POISSON, statistics, covariates=COVARIATES)
    peer = sm.NegativeBinomial(x, sm.add_constant(COVARIATES * [1, 1e-6]), exposure=exposure)
    peer = peer.fit(peer.fit(disp=0).params, method="newton", disp=0)

    def as_theirs(params):
        return jnp.array(
            [params.intercept, *params.coefficients * np.array([1, 1e6]), 1 / params.strength]
        )

    assert_trees_close(
        (as_theirs(result.params), result.log_evidence), (peer.params, peer.llf), 1e-7
    )
    assert_trees_close(result.standard_error(as_theirs), peer.bse, 1e-4)
    assert_trees_close(result.model.belief, result.params.gamma(COVARIATES))
    for bad in (COVARIATES[:, [0, 0]], np.column_stack([np.ones(200), COVARIATES[:, 0]])):
        with pytest.raises(ValueError, match="cannot identify"):
            bj.fit(POISSON, statistics, covariates=bad)


def linear(params, covariates):
    mean = jax.nn.sigmoid(params["offset"] + covariates @ params["slopes"])
    return bj.BinomialModel(bj.Beta.from_mean(mean, jnp.exp(params["log_strength"])))


LINEAR = {"offset": 0.0, "slopes": np.zeros(2), "log_strength": 0.0}


@pytest.mark.slow
def test_a_function_and_the_ready_made_regression_agree_with_scipy():
    def loss(p):
        mean = special.expit(p[0] + COVARIATES @ (p[1:3] * [1, 1e-6]))
        return -evidence(np.exp(p[3]) * mean, np.exp(p[3]) * (1 - mean)).sum()

    best = -loss(minimum(loss, [-1, 0.1, 0.1, 2]))
    ready = bj.fit(BINOMIAL, STATS, covariates=COVARIATES)
    for own in (
        bj.fit(linear, STATS, params=LINEAR, covariates=COVARIATES),
        bj.fit(lambda params: linear(params, COVARIATES), STATS, params=LINEAR),
    ):
        assert_trees_close((own.log_evidence, ready.log_evidence), (best, best), 1e-11)
        assert_trees_close(own.model, ready.model, 1e-7)
        assert_trees_close(own.standard_errors["slopes"], ready.standard_errors.coefficients, 1e-3)


@pytest.mark.slow
def test_a_network_of_many_weights_learns_a_curve():
    rng = np.random.default_rng(1)
    inputs = rng.uniform(-2, 2, (2000, 1))
    truth = np.exp(1 + np.sin(2 * inputs[:, 0]))

    def network(params, inputs):
        hidden = jnp.tanh(inputs @ params[0] + params[1][None])
        return bj.PoissonModel(bj.Gamma.from_mean(jnp.exp(hidden @ params[2]), jnp.exp(params[3])))

    def shrinkage(params):
        return -sum((part**2).sum() for part in params) / 2

    start = [rng.normal(size=(1, 40)), rng.normal(size=40), np.zeros(40), 0.0]
    statistics = POISSON.statistics(rng.poisson(truth * rng.gamma(5, 0.2, 2000)), axis=())
    result = bj.fit(network, statistics, params=start, covariates=inputs, hyperprior=shrinkage)
    assert np.median(abs(result.model.belief.mean / truth - 1)) < 0.06
    assert repr(result).endswith("and 109 more")


def test_a_mixture_finds_its_two_kinds_of_group():
    rng = np.random.default_rng(1)
    rates = np.where(rng.random(600) < 0.7, rng.beta(4, 30, 600), rng.beta(20, 12, 600))
    x = rng.binomial(50, rates)
    model = bj.BinomialModel(bj.Mixture([1, 1], bj.Beta([1.0, 1.0], [1.0, 1.0])))
    result = bj.fit(model, model.statistics(x, trials=50, axis=()))
    values, counts = np.unique(x, return_counts=True)

    def loss(p):
        each = stats.betabinom.pmf(values[:, None], 50, np.exp(p[:2]), np.exp(p[2:4]))
        return -counts @ np.log(each @ special.softmax([0, p[4]]))

    assert result.log_evidence == pytest.approx(
        -loss(minimum(loss, np.log([4, 20, 30, 12, 0.4]))), abs=1e-7
    )


@pytest.mark.slow
def test_minibatches_reach_the_fit_of_the_whole(capsys):
    parts = np.split(np.arange(200), [0, 50, 90, 150])
    result = bj.fit_minibatches(
        BINOMIAL, lambda: (STATS[part] for part in parts), epochs=2, progress=True
    )
    assert "Epoch 2 of 2" in capsys.readouterr().err
    assert_trees_close(result[:2], bj.fit(BINOMIAL, STATS)[:2], 1e-7)
    batches = [(STATS[part], COVARIATES[part]) for part in parts]
    result, expected = (
        bj.fit_minibatches(BINOMIAL, batches, progress=False),
        bj.fit(BINOMIAL, STATS, covariates=COVARIATES),
    )
    assert_trees_close(result.params, expected.params, 1e-6)
    assert_trees_close(result.standard_errors, expected.standard_errors, 1e-3)
    with pytest.raises(TypeError, match="returns a new iterator"):
        bj.fit_minibatches(BINOMIAL, iter(batches))


def test_held_out_scores_equal_refitting():
    scores = bj.held_out_evidence(BINOMIAL, STATS[:30])
    assert_trees_close(
        scores[4],
        bj.fit(BINOMIAL, STATS[np.delete(np.arange(30), 4)]).model.log_evidence(STATS[4]),
        1e-7,
    )
    assert_trees_close(
        bj.held_out_evidence(BINOMIAL, STATS, folds=2)[::2],
        bj.fit(BINOMIAL, STATS[1::2]).model.log_evidence(STATS[::2]),
        1e-7,
    )
    with pytest.raises(ValueError, match="past the limit"):
        bj.held_out_evidence(BINOMIAL, STATS[0].expand(3000))


def test_bayes_factors_compare_models_of_the_same_rows():
    x, geometric = np.array([0, 3, 1, 9]), CASES["geometric"].model
    found = bj.compare_models(
        {"poisson": POISSON, "geometric": geometric}, x, axis=(), exposure=2.0
    )
    gap = stats.nbinom.logpmf(x, 2, 0.2).sum() - stats.betanbinom.logpmf(x, 1, 6, 7.5).sum()
    assert found.probability["poisson"] == pytest.approx(special.expit(gap))
    assert found.log_bayes_factor["poisson"] == pytest.approx(min(gap, 0))
    with pytest.raises(ValueError, match="cannot be compared with a density"):
        bj.compare_models({"poisson": POISSON, "normal": CASES["normal"].model}, x, axis=())


def test_the_forgetting_factor_predicts_best():
    rng = np.random.default_rng(1)
    x = rng.poisson(8 * np.exp(rng.normal(0, 0.1, (80, 3)).cumsum(0)))

    def ahead(factor):
        events, exposure, scores = np.zeros(3), 0, []
        for row in x:
            scores.append(stats.nbinom.logpmf(row, 2 + events, 1 - 1 / (1.5 + exposure)))
            events, exposure = factor * (events + row), factor * (exposure + 1)
        return np.array(scores), (2 + events, np.full(3, 0.5 + exposure))

    statistics = POISSON.statistics(x, axis=())
    assert_trees_close(bj.one_step_ahead(POISSON, statistics, 0.7), ahead(0.7)[0], 1e-11)
    best = optimize.minimize_scalar(
        lambda f: -ahead(f)[0].sum(), bounds=(0, 1), options={"xatol": 1e-9}
    )
    result = bj.fit_forgetting(POISSON, statistics)
    assert_trees_close(
        (result.params, result.log_evidence, result.model),
        (best.x, -best.fun, ahead(best.x)[1]),
        1e-6,
    )
    with pytest.warns(bj.BoundaryWarning):
        assert bj.fit_forgetting(
            POISSON, POISSON.statistics(np.full((80, 3), 9), axis=())
        ).params == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(32))
def test_a_part_of_the_sweep(seed):
    outcome = fit_sweep.run(seed, most_groups=3000)
    assert outcome.shortfall < 1e-6
    assert outcome.claimed or outcome.excused


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fixed": "rate"}, ValueError, r"belief's fields are \['alpha', 'beta'\]"),
        ({"fixed": ["alpha", "beta"]}, ValueError, "leaves no field"),
        ({"free": "scale"}, ValueError, r"own constants are \[\]"),
        ({"hyperprior": "flat"}, TypeError, 'must be "weak" or a function'),
        ({"weights": -np.ones(200)}, ValueError, "weights must be finite and not negative"),
        ({"weights": np.ones((200, 1))}, ValueError, "one value for each group"),
        ({"weights": np.zeros(200)}, ValueError, "Every group is empty"),
        ({"segments": np.arange(200) - 1}, ValueError, r"segments\[0\] = -1"),
        ({"covariates": np.full((200, 1), np.nan)}, ValueError, "covariates must be finite"),
        ({"covariates": np.ones((200, 2, 2))}, ValueError, "one last axis of columns"),
        ({"params": 1.0}, TypeError, "goes with a function"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        bj.fit(BINOMIAL, STATS, **options)


@pytest.mark.slow
def test_a_function_sees_the_values_that_its_closure_has_now():
    def build(log_beta):
        return bj.BinomialModel(bj.Beta(alpha, jnp.exp(log_beta)))

    betas = []
    for alpha in (1.0, 4.0):  # noqa: B007 (`build` reads it)
        betas.append(bj.fit(build, STATS, params=0.0).params)
    assert betas[1] > betas[0] + 1


def test_a_start_on_a_saddle_leaves_it():
    x = np.random.default_rng(0).normal(0, 3, (20, 10))

    def build(params):
        belief = bj.Normal(params[0], jnp.sqrt(0.01 + params[1] ** 2))
        return bj.NormalMeanModel(belief, scale=1.0).expand(x.shape)

    result = bj.fit(build, build([0, 0]).statistics(x, axis=()), params=[0.0, 0.0])
    assert result.log_evidence == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum())
    assert result.model.batch_shape == x.shape


def test_every_way_of_searching_finds_the_higher_of_two_optima():
    x, trials = (
        [0, 4, 0, 7, 1, 5, 5, 5, 6, 2, 4, 6, 984, 990, 980],
        [4, 4, 5, 7, 3, 6, 7, 5, 7, 7, 6, 6, 2000, 2000, 2000],
    )
    statistics = BINOMIAL.statistics(x, trials=trials, axis=())
    best = minimum(lambda logs: -stats.betabinom.logpmf(x, trials, *np.exp(logs)).sum(), [0, 0])
    for result in (
        bj.fit_minibatches(BINOMIAL, [statistics], progress=False),
        bj.fit(BINOMIAL, statistics, optimizer=LBFGS),
    ):
        assert_trees_close(result.model, tuple(np.exp(best)), 1e-3)


@pytest.mark.slow
def test_a_ridge_is_reported_however_far_the_other_parameters_travel():
    rng, twice = np.random.default_rng(1), COVARIATES[:, [0, 0]] * [1, 2]
    tight = BINOMIAL.statistics(rng.binomial(2000, rng.beta(300, 700, 200)), trials=2000, axis=())
    single = BINOMIAL.statistics(rng.random(200) < 0.3, trials=1, axis=())
    with pytest.raises(ValueError, match="cannot identify"):
        bj.fit(BINOMIAL, tight, covariates=twice)
    with pytest.raises(ValueError, match="cannot identify"):
        bj.fit(linear, single, params=LINEAR, covariates=COVARIATES)


def test_the_weak_hyperprior_follows_the_unit_of_a_freed_scale():
    x, model = (
        np.array([[1, 2, 4], [0, 1, 3], [3, 4, 5], [1, 2, 2.0]]),
        bj.NormalMeanModel(bj.Normal(0, 1), scale=1),
    )
    small, large = (
        bj.fit(model, model.statistics(x * unit, axis=1), free="scale", hyperprior="weak").model
        for unit in (1, 1e9)
    )
    assert_trees_close(jax.tree.map(lambda value: value / 1e9, large), small, 1e-7)


@pytest.mark.slow
def test_a_group_that_does_not_count_may_be_extreme():
    x, weights = np.r_[1e12, np.random.default_rng(0).normal(0, 3, 199)], np.r_[0, np.ones(199)]
    model = bj.NormalMeanModel(bj.Normal(0, 1), scale=1)
    result = bj.fit(model, model.statistics(x, axis=()), weights=weights)
    assert result.model.belief.variance == pytest.approx(x[1:].var() - 1)
    column = np.r_[-999_999, (X / TRIALS + COVARIATES[:, 0])[1:]]
    result = bj.fit(BINOMIAL, STATS, weights=weights, covariates=column)
    assert_trees_close(
        result.params, bj.fit(BINOMIAL, STATS[1:], covariates=column[1:]).params, 1e-6
    )


def from_logs(logs):
    return bj.BinomialModel(bj.Beta(*jnp.exp(logs)))


NOISY = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
WAITS = {"plain": CASES["exponential"].model, "gamma": CASES["gamma rate"].model}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bj.fit(BINOMIAL, X), "stats must come from"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=X[:5]), "a row for each group"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=np.ones((200, 2, 2))), "one last axis"),
        (lambda: bj.fit(BINOMIAL, STATS, covariates=X, fixed="beta"), "ready-made regression"),
        (lambda: bj.fit(NOISY, NOISY.statistics(X, axis=()), covariates=X), "Beta or Gamma"),
        (lambda: bj.fit(from_logs, STATS, params=np.zeros(2), fixed="beta"), "are all fitted"),
        (lambda: bj.fit(from_logs, STATS, params=[]), "nothing to fit"),
        (lambda: bj.fit(jnp.exp, STATS, params=0.0), "must return a model"),
        (lambda: bj.fit(BINOMIAL, STATS, num_segments=2), "without segments="),
        (lambda: bj.fit(BINOMIAL, STATS, segments=[0, 1]), "one id for each group"),
        (lambda: bj.fit(BINOMIAL, STATS, segments=X * 0, num_segments=0), "must be from 1"),
        (lambda: bj.compare_models({"one": BINOMIAL}, X), "two or more"),
        (lambda: bj.compare_models(WAITS, 1.0, trials=3), "None of the models"),
        (lambda: bj.compare_models(WAITS, 1.0, censored=True), "changes what was observed"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS, weights=X), "does not take"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS[0]), "one axis of groups"),
        (lambda: bj.held_out_evidence(BINOMIAL.expand(200), STATS), "no batch shape"),
        (lambda: bj.held_out_evidence(BINOMIAL, STATS, folds=1), "folds must be from 2"),
    ],
)
def test_options_that_cannot_work_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
