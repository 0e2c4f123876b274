"""Networks, against enumeration, row-by-row prediction, SciPy and pgmpy."""

import datetime
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import optimize, special, stats

import bayesjax as bj
from tests.catalogue import NIG, assert_trees_close, cases

# Neither the nodes, nor the parents, nor the states are in sorted order.
PARENTS = {"d": ["c", "a"], "a": [], "c": ["b", "a"], "b": [], "e": ["d"]}
STATES = {
    "a": ["y", "x"],
    "b": [3, 1, 2],
    "c": [True, False],
    "d": ["q", "p", "r"],
    "e": ["v", "u"],
}
NET = bj.BayesianNetwork(PARENTS, STATES, 2.0)
KEY = jax.random.key(0)


def random_network(seed, parents=PARENTS, states=STATES, scale=1.0):
    rng = np.random.default_rng(seed)
    shapes = {k: [len(states[name]) for name in [*own, k]] for k, own in parents.items()}
    prior = {
        name: scale * (0.05 + rng.exponential(size=shape) ** 2) for name, shape in shapes.items()
    }
    return bj.BayesianNetwork(parents, states, prior=prior)


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(random_network(0).sample(KEY, 400))


def counted(frame, name, weights=None):
    family = [*PARENTS[name], name]
    table = np.zeros([len(STATES[column]) for column in family])
    for position, row in enumerate(frame[family].itertuples(index=False)):
        if not any(map(pd.isna, row)):
            place = tuple(
                STATES[column].index(value) for column, value in zip(family, row, strict=True)
            )
            table[place] += 1 if weights is None else weights[position]
    return table


def joint_table(tables):
    terms = [
        (np.asarray(tables[k]), [*map("abcde".index, [*own, k])]) for k, own in PARENTS.items()
    ]
    return np.einsum(*itertools.chain(*terms), range(5))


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


@pytest.mark.parametrize("seed", range(4))
def test_queries_equal_a_sum_over_the_joint_table(seed):
    net, rng = random_network(seed), np.random.default_rng(seed)
    joint = joint_table(net.mean)
    for targets, observed in itertools.product((1, 2), (0, 1, 3)):
        order = rng.permutation(5)
        seen = {
            axis: rng.integers(joint.shape[axis]) for axis in order[targets : targets + observed]
        }
        kept = joint[
            tuple(slice(seen[a], seen[a] + 1) if a in seen else slice(None) for a in range(5))
        ]
        expected = np.einsum(kept, range(5), order[:targets].tolist())
        evidence = {"abcde"[axis]: STATES["abcde"[axis]][at] for axis, at in seen.items()}
        query = net.query(["abcde"[axis] for axis in order[:targets]], evidence)
        assert_trees_close(
            (query.probability, np.exp(query.log_evidence)),
            (expected / expected.sum(), expected.sum()),
        )


def test_a_query_has_the_posterior_of_the_tables():
    net, rng = random_network(1, scale=5), np.random.default_rng(0)

    def reference():
        gammas = {name: rng.gamma(net[name].belief.concentration) for name in PARENTS}
        joint = joint_table({k: g / g.sum(-1, keepdims=True) for k, g in gammas.items()})
        return joint[0, ..., 1].sum() / joint[..., 1].sum()

    query = net.query("a", {"e": "u"})
    assert stats.ks_2samp(query.sample(KEY)[:, 0], [reference() for _ in range(500)]).pvalue > 0.01
    entry = net.query("c", {"a": "x", "b": 1}).interval(KEY, 0.8, 20_000)
    assert_trees_close(entry, [end[1, 1] for end in net.interval(0.8)["c"]], 0, 0.01)


def test_a_query_differentiates_under_jit():
    def answer(size):
        net = bj.BayesianNetwork({"A": []}, {"A": ["x", "y"]}, size)
        return net.condition({"A": ["x"]}).query("A")["x"]

    assert_trees_close(jax.jit(jax.value_and_grad(answer))(2.0), (2 / 3, -1 / 18))


def test_much_evidence_and_tiny_counts_do_not_underflow():
    children = [f"c{i}" for i in range(400)]
    table = np.array([[1e-3, 1e-5], [1e-3, 1.01e-5]])
    net = bj.BayesianNetwork(
        {child: ["root"] for child in children},
        {name: [0, 1] for name in ["root", *children]},
        prior=dict.fromkeys(children, table),
    )
    query = net.query("root", dict.fromkeys(children, 1))
    each = 400 * np.log(table[:, 1] / table.sum(1)) - np.log(2)
    assert_trees_close(
        (query.probability, query.log_evidence),
        (special.softmax(each), special.logsumexp(each)),
        1e-10,
    )
    assert_trees_close(query.sample(KEY, 10).sum(1), np.ones(10), 1e-6)


def test_samples_follow_the_joint_table():
    net = random_network(2)
    rows, found = net.sample(KEY, 20_000), np.zeros((2, 3, 2, 3, 2))
    np.add.at(found, tuple([STATES[k].index(value) for value in rows[k]] for k in "abcde"), 1)
    expected = 20_000 * joint_table(net.mean)
    assert (
        stats.chi2.sf(
            ((found - expected) ** 2 / expected)[expected > 5].sum(), (expected > 5).sum()
        )
        > 0.001
    )


@pytest.mark.slow(but=["exponential, censored"])
@cases("binomial", "exponential, censored", "vectors")
def test_any_model_is_a_node(case):
    rows, group = case.rows(30), np.arange(30) % 3
    data = {"g": group} | {f"{name}!": column for name, column in rows.items()}
    net = bj.BayesianNetwork(
        {"y": ["g"]},
        {"g": [0, 1, 2]},
        models={"y": case.model},
        columns={"y": {k: f"{k}!" for k in rows}},
    )
    expected, statistics = case.model.statistics(**rows, groups=group), net.statistics(data)
    assert_trees_close(net.update(statistics)["y"], case.model.update(expected))
    assert_trees_close(
        net.log_evidence_by_node(statistics)["y"], case.model.log_evidence(expected).sum()
    )
    simulated = net.sample(KEY, 30, given=data)
    assert simulated["x!"].shape == rows["x"].shape
    assert not np.array_equal(simulated["x!"], rows["x"])


def test_a_linear_gaussian_node_has_the_evidence_of_a_multivariate_t():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(0, 2, 40), "u": rng.normal(size=40)}
    data["y"] = 1 + (2 * data["g"] - 1) * data["u"] + rng.normal(0, 0.1, 40)
    regression = bj.RegressionModel(bj.MultivariateNormalInverseGamma([0.0, 0.0], 1.0, 3.0, 0.03))
    net = bj.BayesianNetwork(
        {"u": [], "y": ["u", "g"]},
        {"g": [0, 1]},
        models={"u": bj.NormalModel(NIG), "y": regression},
    )

    def evidence(rows):
        features = np.column_stack([np.ones(rows.sum()), data["u"][rows]])
        spread = 0.01 * (np.eye(rows.sum()) + features @ features.T)
        return stats.multivariate_t(shape=spread, df=6).logpdf(data["y"][rows])

    found = net.log_evidence_by_node(net.statistics(data))["y"]
    assert_trees_close(found, evidence(data["g"] == 0) + evidence(data["g"] == 1), 1e-10)
    with pytest.raises(ValueError, match="'u' is missing in row 0"):
        net.statistics(data | {"u": data["u"] * np.nan})
    posterior, first = net.condition(data), {name: column[:1] for name, column in data.items()}
    assert_trees_close(
        posterior.log_prob(first)[0], posterior.log_evidence(net.statistics(first)), 1e-10
    )
    rows = pd.DataFrame(posterior.sample(KEY, 2000))
    slopes = [np.polyfit(part.u, part.y, 1)[0] for _, part in rows.groupby("g")]
    assert_trees_close(np.array(slopes), posterior.mean["y"].coefficients[:, 1], 0, 0.05)


TWO = {"a": [0, 1], "b": [0, 1]}
SMALL = bj.BayesianNetwork({"a": ["b"]}, TWO)
WIDE = {f"p{i}": [0, 1] for i in range(70)}
GRID = {
    f"{i},{j}": [f"{i - 1},{j}"] * (i > 0) + [f"{i},{j - 1}"] * (j > 0)
    for i in range(12)
    for j in range(12)
}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bj.BayesianNetwork({"a": ["b"], "b": ["a"]}, TWO), "cycle: a -> b -> a"),
        (lambda: bj.BayesianNetwork({"a": ["z"]}, TWO), "'a' has the unknown parent 'z'"),
        (lambda: bj.BayesianNetwork({"a": "b"}, TWO), "parents of 'a' must be a list"),
        (lambda: bj.BayesianNetwork({"a": ["b", "b"]}, TWO), "list 'b' twice"),
        (lambda: bj.BayesianNetwork({"c": []}, TWO), "'c' has no states"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, 0), "equivalent_sample_size must be positive"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, prior="bic"), "bdeu"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, [1, 2]), "must be one number"),
        (lambda: bj.BayesianNetwork({"a": []}, TWO, columns={"a": {}}), "none of the models="),
        (lambda: bj.BayesianNetwork({"y": []}, {}, models={"y": 1}), "must be a model"),
        (lambda: bj.BayesianNetwork({"a": ["b"]}, TWO, prior={"a": [1, 1, 1]}), r"shape \(2, 2\)"),
        (
            lambda: bj.BayesianNetwork({"a": ["y"]}, TWO, models={"y": bj.NormalModel(NIG)}),
            "'a' is discrete",
        ),
        (
            lambda: bj.BayesianNetwork(
                {"y": ["z"]}, {}, models=dict.fromkeys("yz", bj.NormalModel(NIG))
            ),
            "must be a regression",
        ),
        (
            lambda: bj.BayesianNetwork({"a": list(WIDE)}, TWO | WIDE),
            "table of 'a' would hold 2,361,183,",
        ),
        (
            lambda: bj.BayesianNetwork(GRID, dict.fromkeys(GRID, range(9))).query("11,11"),
            "query would hold .* GiB",
        ),
        (lambda: bj.read_states({"id": np.arange(2000)}), "'id' has 2,000 distinct"),
        (lambda: NET.statistics({"d": ["q", "s"]}), r"'d' must hold one of .* row 1 holds 's'"),
        (lambda: NET.statistics(pd.DataFrame({"d": [0]})), "row 0 holds 0"),
        (lambda: NET.statistics({"d": ["q"]}), "no column 'a'"),
        (lambda: NET.statistics(jnp.zeros((3, 4))), "each of the 5 nodes"),
        (lambda: NET.update(bj.BayesianNetwork({"a": []}, TWO).statistics(TWO)), "another network"),
        (lambda: NET.query("a", {"b": 7}), "7 is not a state of 'b'"),
        (lambda: NET.query("a", {"a": "x"}), "only one of"),
        (
            lambda: jax.vmap(lambda w: SMALL.condition(TWO, weights=w))(np.ones((3, 2))).mean,
            "inside vmap",
        ),
        (
            lambda: jax.jit(bj.BayesianNetwork({"a": []}, {"a": ["yes", "no"]}).statistics)(
                {"a": np.ones(2, bool)}
            ),
            "holds bool",
        ),
        (
            lambda: bj.BayesianNetwork({"a": []}, {"a": ["1.0", "2.0"]}).statistics(
                np.ones((1, 1))
            ),
            "holds 1.0",
        ),
        (
            lambda: bj.read_states(pd.DataFrame({"a": pd.Categorical([3], range(5000))})),
            "5,000 distinct",
        ),
        (lambda: bj.learn_structure(np.zeros((2, 2))), "Pass states="),
        (lambda: NET["z"], "no node 'z'"),
        (lambda: bj.fit(NET, None, fixed="a"), "takes only"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b"), ("b", "a")]), "cycle"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b")], forbidden=[("a", "b")]), "both"),
        (lambda: bj.learn_structure(TWO, required=[("a", "b")], max_parents=0), "max_parents"),
        (lambda: bj.learn_structure(TWO, forbidden=[("a", "z")]), "pair"),
        (lambda: bj.learn_structure({"a": [0, None]}), "missing in row 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def family_score(frame, name, parents, prior):
    table = pd.crosstab([frame[p] for p in parents] or np.zeros(len(frame)), frame[name]).to_numpy()
    count = 1 if prior == "k2" else 1 / math.prod(frame[k].nunique() for k in [name, *parents])
    alpha = np.full(table.shape, count)
    return (special.gammaln(table + alpha) - special.gammaln(alpha)).sum() - (
        special.gammaln((table + alpha).sum(1)) - special.gammaln(alpha.sum(1))
    ).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"prior": "k2"},
        {"max_parents": 1},
        {"required": [("e", "b")], "forbidden": [("c", "d"), ("d", "c")]},
    ],
    ids=str,
)
def test_the_search_finds_the_best_graph_of_all(frame, rules):
    required, forbidden = (set(rules.get(kind, ())) for kind in ("required", "forbidden"))

    def allowed(name, own):
        arcs = {(parent, name) for parent in own}
        return not arcs & forbidden and all(arc in arcs for arc in required if arc[1] == name)

    scores = {
        (name, own): family_score(frame, name, own, rules.get("prior"))
        for size in range(rules.get("max_parents", 4) + 1)
        for own in itertools.combinations(frame, size)
        for name in frame
        if name not in own and allowed(name, own)
    }

    def best_after(name, earlier):
        return max(
            (s for (k, own), s in scores.items() if k == name and set(own) <= set(earlier)),
            default=-np.inf,
        )

    best = max(
        sum(best_after(k, order[:i]) for i, k in enumerate(order))
        for order in itertools.permutations(frame)
    )
    net = bj.learn_structure(frame, **rules)
    assert all(allowed(name, own) for name, own in net.parents.items())
    assert_trees_close(net.log_evidence(net.statistics(frame)), best)


def test_the_search_takes_weights_gaps_and_a_progress_bar(frame, capsys):
    def score(net):
        return net.log_evidence(net.statistics(frame))

    counts = pd.concat(
        [frame.value_counts().reset_index(), pd.DataFrame({"a": ["x"], "count": [900]})]
    )
    weighted = bj.learn_structure(
        counts, bj.read_states(counts), weights="count", skip_missing=True, progress=True
    )
    assert "Searching: 100%" in capsys.readouterr().err
    assert_trees_close(score(weighted), score(bj.learn_structure(frame)))


def test_a_family_too_large_to_cross_is_still_scored(frame, monkeypatch):
    monkeypatch.setattr("bayesjax.networks.crossings.MAX_COUNTS", 500)
    found = bj.learn_structure(frame)
    assert max(map(len, found.parents.values())) == 1
    assert found.log_evidence(found.statistics(frame)) > sum(
        family_score(frame, k, [], None) for k in frame
    )
