"""A network's tables and evidence, against counting by hand and row-by-row prediction."""

import datetime
import itertools
import math

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import optimize, special, stats

import bayesjax as bj
from tests.catalogue import assert_trees_close
from tests.networks.small import NET, PARENTS, STATES, counted


def test_an_unseen_state_keeps_its_place():
    net = bj.BayesianNetwork({"A": []}, {"A": ["x", "y"]}, prior="k2").condition({"A": ["x", "x"]})
    assert net.mean["A"][1] == 0.25


def test_a_later_batch_adds_to_an_earlier_one():
    net = bj.BayesianNetwork({"B": ["A"]}, {"A": [0, 1], "B": [0, 1]}, prior="k2")
    for b in (0, 1):
        net = net.condition({"A": [1] * 10, "B": [b] * 10})
    assert net.mean["B"][1, 1] == 0.5


def test_tables_follow_the_order_of_parents_and_states(frame):
    statistics = NET.statistics(frame)
    posterior = NET.update(statistics)
    lower, upper = posterior.interval(0.9)["d"]
    counts = counted(frame, "d")
    alpha = counts + 2 / 12
    marginal = stats.beta(alpha, alpha.sum(-1, keepdims=True) - alpha)
    excess = np.maximum(alpha - 1, 0)
    assert_trees_close(
        (posterior["d"].belief.concentration, posterior.mean["d"], lower, upper),
        (alpha, marginal.mean(), *marginal.interval(0.9)),
        1e-9,
    )
    assert_trees_close(posterior.mode["d"], excess / excess.sum(-1, keepdims=True))
    assert_trees_close(
        NET.maximum_likelihood(statistics)["d"], counts / counts.sum(-1, keepdims=True)
    )
    assert float(posterior.equivalent_sample_size) == pytest.approx(402)


def test_the_evidence_is_the_product_of_each_next_rows_probability(frame):
    rows = frame[:12]
    each = [NET.condition(rows[:i]).log_prob(rows[i : i + 1])[0] for i in range(len(rows))]
    statistics = NET.statistics(rows)
    assert_trees_close(NET.log_evidence(statistics), sum(each))
    assert_trees_close(sum(NET.log_evidence_by_node(statistics).values()), sum(each))


@pytest.mark.slow
def test_equivalent_graphs_have_one_bdeu_score(frame):
    def score(parents, **options):
        net = bj.BayesianNetwork(parents, frame, 3.0, **options)
        return float(net.log_evidence(net.statistics(frame)))

    chain, fork, collider = {"c": ["b"], "d": ["c"]}, {"b": ["c"], "d": ["c"]}, {"c": ["b", "d"]}
    assert score(chain) == pytest.approx(score(fork), abs=1e-10)
    assert abs(score(chain) - score(collider)) > 1e-3
    assert abs(score(chain, prior="k2") - score(fork, prior="k2")) > 1e-3


def as_positions(frame):
    return np.column_stack(
        [frame[k].map(STATES[k].index) if k in "ade" else frame[k] for k in PARENTS]
    )


FORMS = {
    "objects": lambda f: f.astype(object),
    "categoricals": lambda f: f.astype("category"),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow in pandas": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "floats": lambda f: f.astype({"b": "float32"}),
    "polars": pl.from_pandas,
    "polars categoricals": lambda f: pl.from_pandas(f).cast(
        {"a": pl.Categorical, "d": pl.Enum(["r", "z", "p", "q"])}
    ),
    "arrow": pa.Table.from_pandas,
    "arrow dictionaries": lambda f: pa.concat_tables(
        pa.Table.from_pandas(part.astype("category"), preserve_index=False)
        for part in (f[:2], f[2:])
    ),
    "chunked dictionaries in pandas": lambda f: FORMS["arrow dictionaries"](f).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "string views": lambda f: pa.table(f).set_column(1, "a", pa.array(f.a).cast("string_view")),
    "record batch": pa.RecordBatch.from_pandas,
    "lists": lambda f: f.to_dict("list"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("holes", [False, True])
def test_every_form_of_the_data_gives_the_same_counts(frame, form, holes):
    weights = np.random.default_rng(0).random(len(frame))
    if holes:
        frame = frame.assign(a=frame.a.mask(weights < 0.2), b=frame.b.mask(weights > 0.9))
        with pytest.raises(ValueError, match=r"'a' is missing in row 2 .* skip_missing"):
            NET.statistics(FORMS[form](frame))
    found = NET.statistics(FORMS[form](frame), weights=weights, skip_missing=holes)
    for name in PARENTS:
        assert_trees_close(found[name].counts, counted(frame, name, weights))


@pytest.mark.slow
def test_arrays_hold_positions_and_pass_through_jit(frame):
    expected, matrix = NET.statistics(frame), as_positions(frame)
    assert_trees_close(NET.statistics(matrix), expected)
    traced = jax.jit(lambda net, rows: (net.statistics(rows), net.log_prob(rows)))
    assert_trees_close(traced(NET, matrix), (expected, NET.log_prob(frame)))
    matrix[3, 1] = 2
    statistics, each = traced(NET, matrix)
    assert np.isnan(NET.log_evidence(statistics))
    assert np.flatnonzero(np.isnan(each)).tolist() == [3]
    with pytest.raises(ValueError, match=r"'a' must hold positions from 0 to 1 .* row 3 holds 2"):
        NET.statistics(matrix)


def test_batches_weights_and_forgetting_agree(frame):
    whole = NET.statistics(frame)
    parts = [frame[start : start + 70] for start in range(0, len(frame), 70)]
    assert_trees_close(sum(map(NET.statistics, parts)), whole, 0)
    net = NET
    for part in parts:
        net = net.condition(part)
    assert_trees_close(net.mean, NET.update(whole).mean, 0, 1e-14)
    assert_trees_close(
        NET.statistics(frame.value_counts().reset_index(), weights="count"), whole, 0
    )
    assert_trees_close(NET.statistics(frame, weights=0.5), whole.scale(0.5), 0)


def test_many_wide_families_are_counted_exactly():
    rng = np.random.default_rng(0)
    sizes = [1, 200, 130, *rng.integers(2, 9, 30)]
    data = {f"n{i}": rng.integers(0, size, 5000) for i, size in enumerate(sizes)}
    parents = {f"n{i}": [f"n{j}" for j in rng.permutation(i)[:2]] for i in range(len(sizes))}
    net = bj.BayesianNetwork(parents, {f"n{i}": range(size) for i, size in enumerate(sizes)})
    found = net.statistics(data)
    for name, own in parents.items():
        expected = np.zeros(found[name].counts.shape)
        np.add.at(expected, tuple(data[column] for column in [*own, name]), 1)
        np.testing.assert_array_equal(found[name].counts, expected)


def test_declared_categories_are_states():
    declared = pd.DataFrame(
        {"a": pd.Categorical(["x"], ["z", "x"]), "b": [2.0], "c": pd.cut([1], [0, 1, 2])}
    )
    assert bj.read_states(declared) == {
        "a": ["z", "x"],
        "b": [2],
        "c": list(declared.c.cat.categories),
    }
    assert bj.read_states(pl.DataFrame({"a": ["x"]}, {"a": pl.Enum(["z", "x"])})) == {
        "a": ["z", "x"]
    }
    assert bj.read_states(pa.table(declared[["a"]])) == {"a": ["z", "x"]}


def test_dates_match_their_midnights_and_jit_keeps_the_type_of_a_state():
    days = pl.DataFrame({"a": [datetime.date(2027, 1, day) for day in (2, 1, 2)]})
    for states in (days, {"a": np.unique(days["a"].to_numpy().astype("datetime64[ns]"))}):
        net = bj.BayesianNetwork({"a": []}, states)
        assert [net.statistics(f)["a"].counts.tolist() for f in (days, days.to_pandas())] == [
            [1, 2]
        ] * 2
    same = jax.jit(lambda net: net)
    for states in ([0, 1], [False, True]):
        assert repr(same(bj.BayesianNetwork({"a": []}, {"a": states})).states["a"]) == repr(states)


@pytest.mark.slow
def test_fit_finds_the_best_equivalent_sample_size(frame):
    tables = [counted(frame, name) for name in PARENTS]

    def loss(log_size):
        def rising(counts):
            prior = math.exp(log_size) / counts.size
            return (special.gammaln(counts + prior) - special.gammaln(prior)).sum()

        return sum(rising(table.sum(-1)) - rising(table) for table in tables)

    best, statistics = optimize.minimize_scalar(loss, (0, 3), tol=1e-10), NET.statistics(frame)
    result = bj.fit(NET, statistics)
    assert_trees_close(result.params, math.exp(best.x), 1e-6)
    assert_trees_close(
        (result.log_evidence, result.model.log_evidence(statistics)), [-best.fun] * 2
    )
    slope = jax.grad(
        lambda size: bj.BayesianNetwork(PARENTS, STATES, size).log_evidence(statistics)
    )
    assert abs(slope(result.params)) < 1e-8

    even = {
        k: np.array(v)
        for k, v in zip(STATES, zip(*itertools.product(*STATES.values()), strict=True), strict=True)
    }
    with pytest.warns(bj.BoundaryWarning) as caught:
        bj.fit(NET, NET.statistics(even))
    assert caught[0].filename == __file__
