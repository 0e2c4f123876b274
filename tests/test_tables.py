"""Tables, against the models that they are made of."""

import copy
import html.parser
import pickle

import duckdb
import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from scipy import stats

import bayesjax as bj
from tests.catalogue import CASES, NIG, assert_trees_close, cases, every_layout

EMPTY = bj.PosteriorTable(bj.BernoulliModel(bj.Beta(2.0, 3.0)), by=["shop", "item"])
KEY = jax.random.key(0)


def clicks(rows=600, seed=0, items=8):
    rng = np.random.default_rng(seed)
    item, shop = rng.integers(0, items, rows), rng.choice(np.array(["a", "b", None]), rows)
    hit = np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows) < (item + 1) / (items + 2))
    return pd.DataFrame({"shop": shop, "item": item, "hit": hit, "w": rng.random(rows)})


def ordered(table):
    summary = table.summary()
    summary = summary if isinstance(summary, pd.DataFrame) else summary.to_pandas()
    return summary.sort_values(list(table.by), ignore_index=True)


def assert_same(left, right):
    pd.testing.assert_frame_equal(ordered(left), ordered(right), rtol=1e-12)


@pytest.mark.slow
def test_the_summary_is_scipys_for_each_key():
    frame = clicks()
    totals = frame.groupby(["shop", "item"], dropna=False).hit.agg(["sum", "count", "size"])
    beta = stats.beta(2 + totals["sum"], 3 + totals["count"] - totals["sum"])
    summary = ordered(EMPTY.update(frame, x="hit"))
    assert list(summary) == ["shop", "item", "count", "mean", "sd", "lower", "upper", "missing"]
    expected = (
        totals["count"],
        beta.mean(),
        beta.std(),
        *beta.interval(0.95),
        totals["size"] - totals["count"],
    )
    assert_trees_close(summary.iloc[:, 2:].to_numpy(), np.column_stack(expected), 1e-10)
    assert len(EMPTY) == 0


@pytest.mark.slow
@every_layout
def test_any_model_in_batches_has_the_posterior_of_all_its_rows(case):
    rows, group = case.rows(40), np.arange(40) % 5
    frame = pl.DataFrame({"key": group} | {f"{name}!": column for name, column in rows.items()})
    sources = {name: f"{name}!" for name in rows}
    table = bj.PosteriorTable(case.model, by="key").update([frame[:3], frame[3:]], **sources)
    statistics = case.model.statistics(**rows, groups=group)
    assert_trees_close(table.posterior, case.model.update(statistics), 1e-9, 1e-12)
    assert table.log_evidence == pytest.approx(float(case.model.log_evidence(statistics).sum()))
    assert_trees_close(table[99], case.model, 1e-12, 1e-12)


@pytest.mark.slow(but=["vectors"])
@cases("multinomial", "weibull", "hurdle", "vectors", "regression")
def test_reports_have_columns_for_each_parameter(case):
    rows = case.rows(12)
    frame, sources = {"key": np.arange(12) % 2} | rows, {name: name for name in rows}
    table = bj.PosteriorTable(case.model, by="key").update(frame, **sources)
    summary, means = table.summary(0.5), jax.tree.leaves(table.posterior.belief.mean)
    means = np.column_stack([m.diagonal(0, 1, 2) if m.ndim == 3 else m for m in means])
    names = [name.removeprefix("mean") for name in summary if name.startswith("mean")]
    assert list(summary)[2:-1] == [
        f"{a}{b}" for b in names for a in ("mean", "sd", "lower", "upper")
    ]
    assert_trees_close(np.column_stack([summary[f"mean{name}"] for name in names]), means)
    first = {name: column[1] for name, column in rows.items()}
    expected = table[1].log_evidence(case.model.statistics(**first))
    assert_trees_close(table.score(frame, **sources)["log_prob"][1], expected, 1e-10)


def test_vectors_come_from_several_columns_and_a_null_skips_the_row():
    case = CASES["regression"]
    frame = pd.DataFrame({"k": 0, "y": [1.0, 2.0, 9.0, 4.0], "u": [0.0, 1.0, None, 3.0]})
    table = bj.PosteriorTable(case.model, by="k").update(frame, x="y", features=[1, "u"])
    expected = case.model.condition([1, 2, 4], features=[[1, 0], [1, 1], [1, 3]], axis=0)
    assert_trees_close(table[0], expected)
    scored = table.score(frame, features=[1, "u"])
    np.testing.assert_allclose(
        scored.prediction, np.polyval(np.asarray(expected.belief.loc)[::-1], frame.u)
    )


def test_streams_merges_and_small_batches_agree_with_one_update(tmp_path, capsys):
    frame = clicks(3000, items=200)
    whole = EMPTY.update(frame, x="hit")
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=700)
    streams = (
        (frame[start : start + 30] for start in range(0, 3030, 30)),
        pa.Table.from_pandas(frame).to_reader(999),
        pyarrow.dataset.dataset(tmp_path),
        duckdb.read_parquet(str(tmp_path / "a.parquet")),
        pl.scan_parquet(tmp_path / "a.parquet"),
    )
    for stream in streams:
        assert_same(EMPTY.update(stream, x="hit", progress=True), whole)
        assert "3.00k rows" in capsys.readouterr().err
    parts = [EMPTY.update(part, x="hit") for part in (frame[:2990], frame[2990:])]
    assert_same(EMPTY.merge(parts[0]).merge(parts[1]).merge(EMPTY), whole)
    assert_same(parts[1].merge(parts[0]), whole)


def test_growth_compiles_nothing_new(caplog):
    def day(table, number):
        frame = pd.DataFrame({"shop": "a", "item": np.arange(300 + number), "hit": 1})
        table = table.forget(0.9).update(frame, x="hit")
        table.summary(), table.score(frame, x="hit")
        return table

    table = day(day(EMPTY, 0), 1)
    with jax.log_compiles():
        for number in range(2, 60, 7):
            table = day(table, number)
    assert not caplog.records


def test_forgetting_moves_toward_the_prior():
    frame = clicks()
    table = EMPTY.update(frame, x="hit", weights="w")
    assert_same(
        table.forget(half_life=2, elapsed=4),
        EMPTY.update(frame.assign(w=frame.w / 4), x="hit", weights="w"),
    )
    assert_same(table.forget(0.5, elapsed=2), table.forget(0.25))
    assert_trees_close(table.forget(0)["a", 1], EMPTY.model)


def test_fit_refuses_a_boundary_unless_allowed():
    table = EMPTY.update(clicks(), x="hit")
    assert_trees_close(table.fit().model, bj.fit(EMPTY.model, table.statistics).model)
    even = EMPTY.update(
        {"shop": ["a"] * 40, "item": np.arange(40) // 4, "hit": [0, 1] * 20}, x="hit"
    )
    with pytest.raises(ValueError, match=r'hyperprior="weak".*allow_boundary=True'):
        even.fit()
    assert even.fit(hyperprior="weak").summary()["sd"].min() > 1e-3
    assert even.fit(allow_boundary=True).summary()["sd"].max() < 1e-3


@pytest.mark.slow
def test_arms_are_compared_within_their_segments():
    frame = clicks(items=3).query(
        "not (shop == 'a' and item == 0) and not (shop == 'b' and item > 0)"
    )
    table = EMPTY.update(frame, x="hit")
    exact, drawn = (table.compare("item", minimize=True, key=key) for key in (None, KEY))
    for _, part in exact.groupby("shop", dropna=False):
        arms, found = (
            table.lookup(part).belief,
            part[["probability_best", "expected_loss"]].to_numpy().T,
        )
        answers = (
            function(arms, minimize=True) for function in (bj.probability_best, bj.expected_loss)
        )
        assert_trees_close(found, np.array(list(answers) if len(part) > 1 else [[1], [0]]), 1e-9)
    assert_trees_close(drawn.iloc[:, -2:].to_numpy(), exact.iloc[:, -2:].to_numpy(), 0, 0.01)


@pytest.mark.slow
def test_lifts_are_measured_against_each_segments_control():
    frame = clicks(items=3).query("not (shop == 'a' and item == 1)")
    table, lifts = EMPTY.update(frame, x="hit"), ["lift_lower", "lift", "lift_upper"]
    exact, drawn = (table.compare("item", control=1, mass=0.8, key=key) for key in (None, KEY))
    assert exact[lifts].isna().all(axis=1).equals(exact.shop == "a")
    assert (exact.query("item == 1")[lifts] == 0).all(axis=None)
    pair = table.lookup([("b", 1), ("b", 2)]).belief
    base, other = np.random.default_rng(0).beta(pair.alpha, pair.beta, (400_000, 2)).T
    found = exact.query("shop == 'b' and item == 2")[lifts].to_numpy()[0]
    assert_trees_close(found, np.quantile(other / base - 1, [0.1, 0.5, 0.9]), 0, 0.005)
    np.testing.assert_allclose(drawn[lifts], exact[lifts], atol=0.03)
    with pytest.raises(ValueError, match="control = 7 is not among the arms"):
        table.compare("item", control=7)


def test_rows_of_no_known_arm_do_not_compete():
    frame = {"arm": ["a"] * 1000 + ["b"] * 1000 + [None], "x": np.zeros(2001, bool)}
    frame["x"][:40] = frame["x"][1000:1070] = True
    table = bj.PosteriorTable(bj.BernoulliModel(bj.Beta(1.0, 1.0)), by="arm").update(frame, x="x")
    expected = np.append(bj.probability_best(bj.Beta([41, 71], [961, 931])), np.nan)
    np.testing.assert_allclose(table.compare("arm")["probability_best"], expected)


def test_a_hurdle_compares_its_mean_amount():
    model = bj.HurdleModel(bj.Beta(1.0, 1.0), bj.ExponentialModel(bj.Gamma(3.0, 1.0)))
    frame = {
        "arm": ["often"] * 200 + ["large"] * 200,
        "spent": [1, 1, 1, 0] * 50 + [9, 0, 0, 0] * 50,
    }
    table = bj.PosteriorTable(model, by="arm").update(frame, x="spent")
    with pytest.raises(TypeError, match="key="):
        table.compare("arm")
    found = table.compare("arm", control="often", key=KEY)
    rng = np.random.default_rng(0)
    means = (
        rng.beta([151, 51], [51, 151], (10**5, 2))
        * [151, 451]
        / rng.gamma([153, 53], size=(10**5, 2))
    )
    assert found["probability_best"].round(3).tolist() == [0, 1]
    assert_trees_close(found["average_upper"], np.quantile(means, 0.975, axis=0), 0.01)
    assert found["lift"][1] == pytest.approx(np.median(means[:, 1] / means[:, 0]) - 1, rel=0.01)
    assert found["expected_loss"][0] == pytest.approx(np.diff(means).mean(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_loss_that_diverges_is_not_reported_as_a_number(seed):
    model = bj.HurdleModel(bj.Beta(1, 1), bj.LogNormalModel(bj.NormalInverseGamma(3, 0.01, 1, 1)))
    spent = np.append(np.random.default_rng(0).lognormal(3, 1, 500), [0] * 48 + [20, 40])
    frame = {"arm": ["many"] * 500 + ["few"] * 50, "spent": spent}
    table = bj.PosteriorTable(model, by="arm").update(frame, x="spent")
    many, few = table.compare("arm", key=jax.random.key(seed))["expected_loss"]
    assert many == np.inf
    assert few == pytest.approx(spent[:500].mean(), rel=0.15)


def test_scores_keep_the_frame_and_give_new_keys_the_prior():
    table = EMPTY.update({"shop": ["a"], "item": [1], "hit": [1]}, x="hit")
    frame = pd.DataFrame({"shop": "a", "item": [1, 2, 1], "hit": [1, 0, None]}, index=[7, 7, 3])
    expected = frame.assign(prediction=[0.5, 0.4, 0.5], log_prob=np.log([0.5, 0.6, np.nan]))
    pd.testing.assert_frame_equal(table.score(frame, x="hit"), expected)
    assert EMPTY.score(frame).prediction.tolist() == [0.4] * 3
    assert (("a", 1) in table, ("a", 2) in table) == (True, False)


def test_in_place_consumes_its_input_and_no_other_table():
    first, second = clicks(), clicks(20, 1, items=12)
    table = EMPTY.update(first, x="hit")
    relatives = [
        table.with_prior(EMPTY.model),
        table.forget(1),
        copy.copy(table),
        pickle.loads(pickle.dumps(table)),
    ]
    for each in [table, *relatives]:
        before = each.statistics, jax.tree.map(np.array, each.statistics)
        after = each.update_in_place(second, x="hit").update_in_place(second, x="hit")
        assert_trees_close(
            after.posterior, EMPTY.update([first, second, second], x="hit").posterior
        )
        assert_trees_close(*before)
        with pytest.raises(ValueError, match="consumed"):
            each.summary()


@pytest.mark.slow
def test_a_failed_update_in_place_loses_nothing():
    table = EMPTY.update(clicks(), x="hit")
    with pytest.raises(ValueError, match=r"x\[1\] = 2\.0\. Here x is 'hit'"):
        table.update_in_place({"shop": ["new", "a"], "item": [1, 1], "hit": [1, 2]}, x="hit")
    assert_same(table, EMPTY.update(clicks(), x="hit"))


@pytest.mark.slow(but=["hypergeometric"])
@cases("bernoulli", "normal mean, both scales", "hypergeometric", "mixture", "vectors")
def test_a_model_conditions_in_place(case):
    rows, ids, mask = case.rows(6), np.array([99, 3, 99, -5, 0, 3]), np.arange(6) != 3
    prior = case.model.expand(100)
    expected = prior.condition(**rows, groups=ids, mask=mask).condition(
        **rows, groups=ids, mask=mask
    )
    given = prior.condition(**rows, groups=ids, mask=mask)
    with pytest.raises(ValueError, match=r"groups\[3\] = -5"):
        given.condition_in_place(**rows, groups=ids)
    assert_trees_close(given.condition_in_place(**rows, groups=ids, mask=mask), expected)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(given.belief))
    assert not any(leaf.is_deleted() for leaf in jax.tree.leaves(prior))
    with pytest.raises(ValueError, match="consumed"):
        given.condition_in_place(**rows, groups=ids, mask=mask)


def test_a_model_does_not_donate_the_arrays_that_it_was_built_from():
    ones = jax.numpy.ones(3)
    after = bj.BernoulliModel(bj.Beta(ones, ones)).condition_in_place([1], groups=[1])
    assert (after.belief.alpha - ones).tolist() == [0, 1, 0]


def test_a_column_of_null_vectors_scores_nan():
    frame = pl.DataFrame({"k": [1], "y": pl.Series([None], dtype=pl.List(pl.Int64))})
    scored = bj.PosteriorTable(CASES["multinomial"].model, by="k").score(frame, x="y")
    assert np.isnan(scored["log_prob"][0])


def test_users_text_is_shown_as_text():
    name, key = "<b>k</b>", "<script>&\x1b[2J\n"
    table = bj.PosteriorTable(bj.NormalModel(NIG), by=name)
    assert name in repr(table)
    table = table.update({name: [key, None, *map(str, range(50))], "y": np.ones(52)}, x="y")
    assert len(repr(table).splitlines()) == 13
    assert r"<script>&\x1b[2J\n" in repr(table)
    tags, parser = set(), html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(table._repr_html_())
    assert tags == {"div", "pre", "table", "thead", "tbody", "tr", "th", "td"}


ROW = {"shop": ["a"], "item": [1], "hit": [1]}
POISSON = bj.PosteriorTable(bj.PoissonModel(bj.Gamma(1.0, 1.0)), by=["shop", "item"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bj.PosteriorTable(bj.Beta(1.0, 1.0), by="k"), "must be a model"),
        (lambda: bj.PosteriorTable(EMPTY.model.expand(2), by="k"), "share one prior"),
        (lambda: bj.PosteriorTable(EMPTY.model, by=[]), "by must name"),
        (lambda: bj.PosteriorTable(EMPTY.model, by="mean").summary(), "column name 'mean'"),
        (lambda: EMPTY.update(ROW, x="miss"), "no column 'miss'"),
        (lambda: EMPTY.update(ROW, x="hit", trials="item"), "no column trials="),
        (lambda: EMPTY.update(ROW, x=np.ones(1)), "by its name"),
        (lambda: EMPTY.update("clicks.csv", x="hit"), "For a file"),
        (lambda: EMPTY.update([ROW, ROW | {"hit": [3]}], x="hit"), "in batch 1, x is 'hit'"),
        (lambda: EMPTY.update(ROW, x="hit", weights=-1), "weights must be"),
        (lambda: EMPTY.score(clicks(99).assign(hit=[0] * 98 + [5]), x="hit"), r"x\[98\] = 5"),
        (lambda: EMPTY.merge(POISSON), "different models"),
        (lambda: EMPTY.update(ROW, x="hit").with_prior(POISSON.model), "takes PoissonStatistics"),
        (lambda: EMPTY.forget(1.5), "factor must be"),
        (lambda: EMPTY.forget(), "either"),
        (lambda: EMPTY.fit(), "no rows"),
        (lambda: EMPTY.compare("hit"), "one of the key columns"),
        (
            lambda: bj.PosteriorTable(CASES["categorical"].model, by="k").compare("k"),
            "no arm is best",
        ),
        (lambda: EMPTY["a"], "must be a tuple"),
        (lambda: EMPTY.model.condition_in_place(1, groups=0), "expand"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.slow
def test_an_arm_without_purchases_is_compared_under_a_vague_prior():
    amounts = bj.LogNormalModel(bj.NormalInverseGamma(0, 0.001, 0.001, 0.001))
    rows = pd.DataFrame({"arm": list("aaaabbbb"), "x": [0, 0, 0, 0, 1, 2, 0, 5.0]})
    table = bj.PosteriorTable(bj.HurdleModel(bj.Beta(1, 1), amounts), by="arm").update(rows, x="x")
    found = table.compare("arm", key=jax.random.key(0))
    # The first arm is all but sure to win where its variance is this large.
    assert found["probability_best"][0] > stats.invgamma.sf(1e6, 0.001, scale=0.001) - 0.01
    assert np.isinf(found["expected_loss"]).all()
