"""Data as users hold it gives the clean result, or an error that names the cause."""

from decimal import Decimal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pytest

import bayesjax as bj
from tests.catalogue import CASES, assert_trees_close, every_layout

BERNOULLI, BINOMIAL, POISSON = (CASES[name].model for name in ("bernoulli", "binomial", "poisson"))
NORMAL_MEAN = CASES["normal mean, shared scale"].model
NAN = np.nan


def spoiled(rows, row, value):
    x = rows["x"].astype(float)
    x[row] = value
    return rows | {"x": x}


@pytest.mark.slow
@every_layout
@pytest.mark.parametrize("size", [6, 70_000])
def test_a_bad_row_raises_on_every_route(case, size):
    rows = spoiled(case.rows(size), size - 2, case.bad_value)
    for layout in ({"axis": ()}, {"groups": np.arange(size) % 3}):
        with pytest.raises(ValueError, match=rf"x must be .*x\[{size - 2}[],].*mask="):
            case.model.condition(**rows, **layout)


@pytest.mark.slow
@every_layout
def test_a_traced_bad_row_spoils_only_its_group_and_a_bad_id_all(case):
    condition = jax.jit(lambda rows, ids: case.model.condition(**rows, groups=ids, num_groups=3))
    rows, ids = spoiled(case.rows(6), 4, case.rows(6)["x"][4]), np.arange(6) % 3
    clean, posterior = condition(rows, ids), condition(spoiled(rows, 4, case.bad_value), ids)
    assert_trees_close(posterior[::2], clean[::2])
    assert not posterior[1].belief.is_valid()
    assert all(np.isnan(leaf).all() for leaf in jax.tree.leaves(posterior[1].belief.mean))
    for bad_id in (-1, 3, 2**32 + 1):
        posterior = condition(rows, np.append(ids[:-1], bad_id))
        assert not posterior.belief.is_valid().any()


@pytest.mark.slow
@every_layout
def test_masked_rows_may_hold_anything(case):
    rows, mask = case.rows(5), np.array([True, False, True, False, True])
    dirty = {name: column.astype(float) for name, column in rows.items()}
    dirty |= {"weights": np.ones(5)}
    for column in dirty.values():
        column[1], column[3] = NAN, -np.inf
    ids = np.array([0, NAN, 1, -7, 1])
    kept = {name: column[mask] for name, column in rows.items()}
    expected = case.model.condition(**kept, groups=[0, 1, 1])
    assert_trees_close(case.model.condition(**dirty, groups=ids, mask=mask), expected)

    def evidence(model, rows):
        return model.log_evidence(model.statistics(**rows, groups=ids, mask=mask)).sum()

    gradients = jax.jit(jax.grad(evidence, (0, 1)))(case.model, dirty)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def test_masked_counts_add_no_exposure():
    x = np.array([4, NAN, NAN, 4])
    assert POISSON.statistics(x, axis=0, mask=~np.isnan(x)).exposure == 2


COLUMNS = {
    "list": list,
    "bool": lambda v: np.array(v, bool),
    "uint64": lambda v: np.array(v, np.uint64),
    "float16": lambda v: np.array(v, np.float16),
    "big-endian": lambda v: np.array(v, ">i4"),
    "bfloat16": lambda v: jnp.array(v, jnp.bfloat16),
    "jax": jnp.array,
    "decimal": lambda v: [Decimal(k) for k in v],
    "pandas": lambda v: pd.Series(v, index=[9, 7, 8, 3]),
    "pandas nullable": lambda v: pd.Series(v, dtype="Int8"),
    "pandas categorical": lambda v: pd.Series(pd.Categorical(v, categories=[1, 0])),
    "polars": pl.Series,
}


@pytest.mark.parametrize("convert", COLUMNS.values(), ids=COLUMNS.keys())
def test_any_kind_of_column(convert):
    x, ids, weights = convert([1, 0, 1, 1]), convert([0, 1, 1, 0]), convert([1, 1, 1, 0])
    counts = BERNOULLI.statistics(x, groups=ids, weights=weights).counts
    np.testing.assert_array_equal(counts, [[0, 1], [1, 1]])


NULLS = {
    "list": [1, None, 0],
    "masked array": np.ma.array([1, 1, 0], mask=[0, 1, 0]),
    "pandas integers": pd.Series([1, None, 0], dtype="Int64"),
    "pandas booleans": pd.Series([True, None, False], dtype="boolean"),
    "polars": pl.Series([True, None, False]),
}


@pytest.mark.parametrize("x", NULLS.values(), ids=NULLS.keys())
def test_nulls_raise_unless_masked(x):
    with pytest.raises(ValueError, match=r"x\[1\] = nan.*mask="):
        BERNOULLI.statistics(x, axis=0)
    counts = BERNOULLI.statistics(x, axis=0, mask=[True, False, True]).counts
    np.testing.assert_array_equal(counts, [1, 1])


def test_narrow_types_are_widened_before_arithmetic():
    model = bj.BinomialModel(bj.Beta(np.uint8(10), np.uint8(10)))

    def condition(x, trials):
        return model.condition(x, trials=trials)

    for call in (condition, jax.jit(condition)):
        assert_trees_close(call(np.uint8(250), np.uint8(255)), (260, 15), rtol=0)
    ones = np.ones(20_000_000, np.float32)
    assert POISSON.statistics(ones, groups=np.zeros(len(ones), np.int8)).events == 20_000_000


def statistics_of(name):
    return CASES[name].model.statistics(**CASES[name].rows(3), axis=())


ROWS = [1, 0, 1]
ERRORS = [
    (lambda: BERNOULLI.statistics(ROWS), ValueError, r"axis=0.*axis=\(\).*groups="),
    (lambda: BERNOULLI.statistics(ROWS, axis=0, groups=ROWS), ValueError, "not both"),
    (lambda: BERNOULLI.statistics(ROWS, axis=1), ValueError, "axis 1 is out of bounds"),
    (lambda: BERNOULLI.statistics(ROWS, axis=0, num_groups=2), ValueError, "without groups="),
    (lambda: BERNOULLI.statistics(ROWS, groups=[0, 1]), ValueError, "one id for each row"),
    (lambda: BERNOULLI.statistics(np.ones((3, 1)), groups=ROWS), ValueError, "one id for each"),
    (
        lambda: BERNOULLI.statistics(ROWS, groups=[0, -1, 3], num_groups=3),
        ValueError,
        r"s\[1\] = -1",
    ),
    (lambda: BERNOULLI.statistics(ROWS, groups=[0, 1, 3], num_groups=3), ValueError, r"s\[2\] = 3"),
    (lambda: BERNOULLI.statistics(ROWS, groups=[0, 1, 0.5]), ValueError, r"groups\[2\] = 0.5"),
    (lambda: BERNOULLI.statistics(ROWS, groups=[-1, -1, -1]), ValueError, r"groups\[0\] = -1"),
    (lambda: BERNOULLI.statistics([1], groups=[2**32 + 1], num_groups=3), ValueError, "4294967297"),
    (lambda: BERNOULLI.statistics([1], groups=[2**32 + 1]), ValueError, "count up from 0"),
    (lambda: BERNOULLI.statistics([1], groups=[0], num_groups=2**31), ValueError, "from 0 to"),
    (lambda: BERNOULLI.statistics([1], groups=[0], num_groups=2**30), ValueError, "past the limit"),
    (lambda: BERNOULLI.statistics([1], groups=[0], num_groups=2.0), TypeError, "an integer"),
    (lambda: BERNOULLI.statistics(ROWS, groups=["a", "b", "a"]), TypeError, "groups must.*'a'"),
    (lambda: BERNOULLI.statistics(pd.Series(["1", "0"]), axis=0), TypeError, r"x\[0\] is '1'"),
    (lambda: BERNOULLI.statistics([[1], [1, 0]], axis=0), ValueError, "x is not a rectangular"),
    (lambda: POISSON.statistics(np.array([1], "m8[s]"), axis=0), TypeError, "timedelta"),
    (lambda: POISSON.statistics([1j], axis=0), TypeError, "complex"),
    (lambda: BERNOULLI.statistics(1, weights=-1), ValueError, "weights = -1"),
    (lambda: BERNOULLI.statistics(ROWS, axis=0, mask=[0, 1, 2]), ValueError, r"mask\[2\] = 2"),
    (lambda: BERNOULLI.statistics(1, trials=3), TypeError, "no column trials="),
    (lambda: BINOMIAL.statistics(1), TypeError, "needs trials="),
    (lambda: BINOMIAL.statistics([1, 4], trials=3, axis=0), ValueError, r"trials, but x\[1\] = 4"),
    (lambda: BINOMIAL.statistics(ROWS, trials=np.ones((3, 1)), axis=()), ValueError, r"\(3, 1\)"),
    (lambda: BINOMIAL.statistics(1, trials=2**53), ValueError, "trials must be a whole number"),
    (lambda: POISSON.statistics(1, exposure=0), ValueError, "0 where exposure is 0"),
    (lambda: NORMAL_MEAN.statistics(1.0, scale=0), ValueError, "scale must be positive"),
    (lambda: bj.NormalMeanModel(bj.Normal(0, 1)).condition(1.0), TypeError, "needs scale="),
    (lambda: CASES["multinomial"].model.statistics([1, 2]), ValueError, r"shape \(3,\)"),
    (
        lambda: bj.PoissonModel(bj.Beta(1, 1)),
        TypeError,
        "must be a Gamma, or a Mixture of them, not Beta",
    ),
    (
        lambda: bj.NormalPrecisionModel(bj.Gamma(1, 1), None),
        TypeError,
        "loc must be a known constant",
    ),
    (lambda: BERNOULLI.statistics(ROWS, axis=0.0), TypeError, "axis must be an integer"),
    (lambda: POISSON.statistics(10**400), ValueError, "too large for a float"),
    (lambda: NORMAL_MEAN.statistics(1e200), ValueError, "with a finite square"),
    (lambda: NORMAL_MEAN.statistics(1.0, scale=1e-170), ValueError, "non-zero square"),
    (lambda: bj.Statistics(), TypeError, "not built directly"),
    (lambda: BERNOULLI.update(np.ones(3)), TypeError, r"condition\(\) takes raw data"),
    (lambda: POISSON.update(statistics_of("exponential")), TypeError, "not ExponentialStat"),
    (lambda: BERNOULLI.expand(1).update(statistics_of("bernoulli")), ValueError, "expand"),
    (lambda: BERNOULLI.expand(2).condition(ROWS, axis=()), ValueError, "expand"),
    (
        lambda: statistics_of("poisson") + statistics_of("exponential"),
        TypeError,
        "different models",
    ),
    (lambda: statistics_of("poisson") + statistics_of("poisson")[:1], ValueError, "Batch shapes"),
    (lambda: statistics_of("poisson") - statistics_of("poisson"), TypeError, "do not subtract"),
    (lambda: statistics_of("poisson").scale(-0.5), ValueError, "factor = -0.5"),
    (
        lambda: bj.CategoricalModel(bj.Dirichlet([1.0])).update(statistics_of("categorical")),
        ValueError,
        "other categories",
    ),
    (
        lambda: bj.NormalMeanModel(bj.Normal(0, 1)).update(NORMAL_MEAN.statistics(1.0)),
        ValueError,
        "noise is unknown",
    ),
    (
        lambda: NORMAL_MEAN.statistics(1.0) + NORMAL_MEAN.statistics(1.0, scale=2.0),
        ValueError,
        "optional columns",
    ),
    (
        lambda: jax.jit(lambda ids: BERNOULLI.statistics(ROWS, groups=ids))(np.array(ROWS)),
        ValueError,
        "num_groups= is needed",
    ),
    (
        lambda: jax.jit(lambda w: BERNOULLI.statistics([1, 2], axis=0, weights=w))(1.0),
        ValueError,
        r"x\[1\] = 2",
    ),
]


@pytest.mark.parametrize(("call", "error", "message"), ERRORS, ids=[row[2] for row in ERRORS])
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_known_jax_arrays_are_checked_under_a_callers_jit():
    good, bad = jnp.ones(3), jnp.zeros(3)
    assert jax.jit(lambda x: bj.Beta(good, 1.0).cdf(good / 2) * x)(2.0).tolist() == pytest.approx(
        [1] * 3
    )
    assert jax.jit(lambda: bj.MultivariateNormal(bad, 1.0).mean)().tolist() == [0] * 3
    with pytest.raises(ValueError, match=r"alpha\[0\] = 0"):
        jax.jit(lambda: bj.Beta(bad, 1.0))()


SUMMARY = bj.Summary(1.0, 1.0, ddof=1)
GAUSSIAN = bj.NormalMeanModel(bj.Normal(0.0, 1.0), scale=1.0)
REVENUE = bj.HurdleModel(bj.Beta(1.0, 1.0), bj.ExponentialModel(bj.Gamma(1.0, 1.0))).expand(2)


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda: bj.NormalMeanModel(dist.Normal()), "bayesjax.Normal.*not NumPyro's Normal"),
        (lambda: GAUSSIAN.statistics(SUMMARY), "expected_statistics"),
        (lambda: GAUSSIAN.update(SUMMARY), "expected_statistics"),
        (lambda: bj.lift(REVENUE.belief), "sample_mean"),
        (lambda: bj.lift(REVENUE.belief.probability, "A", "B"), "position on the last axis"),
        (lambda: bj.probability_best(np.ones((9, 2))), "argmax"),
        (lambda: bj.HurdleModel(GAUSSIAN, REVENUE.amounts), "probability must be a Beta"),
        (lambda: bj.Quantiles([0.25, 0.5, 0.75], [1, 2, 3]), "from_interval"),
    ],
)
def test_a_newcomers_slips_name_their_remedy(slip, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        slip()


@pytest.mark.parametrize("bad", [0.0, NAN, np.inf])
@pytest.mark.parametrize("row", [0, 40_000, 69_999])
def test_one_bad_value_in_a_long_array_is_found(bad, row):
    values = np.ones(70_000)
    values[row] = bad
    with pytest.raises(ValueError, match=rf"alpha\[{row}\]"):
        bj.Beta(values, 1.0)


def test_a_missing_mean_does_not_hide_a_bad_one():
    with pytest.raises(ValueError, match=r"mean\[1\] = inf"):
        bj.Summary(np.append([NAN, np.inf], np.ones(5000)))
