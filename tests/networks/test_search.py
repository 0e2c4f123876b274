"""Structure search, against the score of every graph."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesjax as bj
from tests.catalogue import assert_trees_close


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
