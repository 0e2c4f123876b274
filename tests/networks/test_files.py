"""BIF against pgmpy and pyAgrum, and DOT against a parser."""

import warnings

import jax
import numpy as np
import pydot
import pytest

import bayesjax as bj
from tests.catalogue import assert_trees_close
from tests.networks.small import random_network

STATES = {
    "a": ["y", "x-1"],
    "b": ["3", "-1", "2nd"],
    "c": ["on", "off"],
    "d": ["q.", "p_", "r%"],
    "e": ["v", "u"],
}
OLDER_DIALECT = """// A comment { with a brace
network "Dog-Problem" { property "credal-set 1.1; odd" ; }
variable "light-on" { type discrete[2] { "true" "false" }; property "position = (218, 195)" ; }
variable family out { /* two
lines */ type discrete [ 3 ] { at home, <1/2 day, away }; }
variable bark { type discrete [ 2 ] { yes, no }; }
probability ( "light-on" bark ) { table 0.6 0.05 0.4 0.95 ; }
probability ( family out ) { table 0.33, 0.33, 0.33; }
probability ( bark | family out ) { (at home) 1.0, 0.0; default 0.25, 7.5e-1; }
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.bif"


def test_bif_goes_to_pgmpy_and_pyagrum_and_back(path):
    net = random_network(0, states=STATES)
    net.write_bif(path)
    assert (bj.read_bif(path).parents, bj.read_bif(path).states) == (net.parents, net.states)
    assert_trees_close(bj.read_bif(path).mean, net.mean, 1e-15)
    expected = net.query("b", {"e": "u", "a": "x-1"}).probability

    with warnings.catch_warnings(action="ignore"):
        import pyagrum as gum
        from pgmpy.inference import VariableElimination
        from pgmpy.readwrite import BIFReader, BIFWriter

        first, second = BIFReader(str(path)).get_model(), gum.loadBN(str(path))
        answer = VariableElimination(first).query(
            ["b"], {"e": "u", "a": "x-1"}, show_progress=False
        )
        assert_trees_close(answer.values, expected)
        # pyAgrum reads and writes single precision.
        answer = gum.getPosterior(second, target="b", evs={"e": "u", "a": "x-1"})
        assert_trees_close(answer.toarray(), expected, 1e-6)
        gum.saveBN(second, str(path), allowModificationWhenSaving=True)
        for text in (str(BIFWriter(first)), path.read_text()):
            path.write_text(text)
            back = bj.read_bif(path)
            query = back.query("b", {"e": "u", "a": back.states["a"][1]})
            assert_trees_close(query.probability, expected, 1e-5)


def test_the_older_dialect_is_read(path):
    path.write_bytes(OLDER_DIALECT.replace("\n", "\r\n").encode("utf-8-sig"))
    net = bj.read_bif(path, equivalent_sample_size=30)
    assert net.states["family out"] == ["at home", "<1/2 day", "away"]
    expected = {
        "light-on": np.array([[0.6, 0.4], [0.05, 0.95]]),
        "family out": np.full(3, 1 / 3),
        "bark": np.array([[1, 0], [0.25, 0.75], [0.25, 0.75]]),
    }
    assert_trees_close(net.mean, expected)
    assert_trees_close(net["bark"].belief.strength, np.full(3, 10))


def test_a_probability_of_zero_stays_zero_until_data_contradict_it(path):
    path.write_text(OLDER_DIALECT)
    net, key = bj.read_bif(path), jax.random.key(0)
    row = {"light-on": ["true"], "family out": ["at home"], "bark": ["no"]}
    fitted = bj.fit(net, net.statistics(net.sample(key, 50)), hyperprior="weak").model
    for same in (net, fitted):
        assert same.log_prob(row)[0] == -np.inf
        assert not same.query("family out", {"bark": "no"}).sample(key, 100)[:, 0].any()
        with pytest.raises(ValueError, match="impossible"):
            same.query("light-on", {"family out": "at home", "bark": "no"})
    assert [end[0].tolist() for end in net.interval()["bark"]] == [[1, 0], [1, 0]]
    assert_trees_close(net.condition(row).mean["bark"][0], np.array([0.25, 0.75]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.33, 0.33, 0.33", "0.3, 0.3, 0.3", "row of 'family out' .* sum to 1"),
        ("1.0, 0.0", "1.5, -0.5", "row of 'bark' .*'at home'"),
        (" default 0.25, 7.5e-1;", "", "'<1/2 day'.* absent"),
        ("(at home)", "(abroad)", "Line 9 .*'abroad'"),
        ("0.4 0.95", "0.4", "Line 7 .* needs 4 numbers"),
        ("0.4 0.95", "0.4 much", "Line 7 .*'much'"),
        ("default 0.25", '("at home") 0.5 0.5; default 0.25', "Line 9 .* given already"),
        ("[ 3 ]", "[ 4 ]", "declares 4 states"),
        ("variable bark", "variable growl", "no probability block for 'growl'"),
        ("7.5e-1; }", "7", "ends inside a block"),
        ("network", "<html>", "Line 2 .* expected network"),
    ],
)
def test_a_damaged_file_names_the_place(path, old, new, message):
    path.write_text(OLDER_DIALECT.replace(old, new))
    with pytest.raises(ValueError, match=message):
        bj.read_bif(path)


@pytest.mark.parametrize("state", ["a b", 'a"b', "<140", "é", "table", "1e5", "1.5", "a;}", ""])
def test_a_state_that_other_readers_would_misread_is_refused_by_name(path, state):
    with pytest.raises(ValueError, match="cannot be written") as caught:
        bj.BayesianNetwork({"a": []}, {"a": [state, "z"]}).write_bif(path)
    assert repr(state) in str(caught.value)
    assert not path.exists()


def test_a_node_that_pgmpy_would_take_for_a_table_is_refused(path):
    with pytest.raises(ValueError, match="'defaulted' cannot be written"):
        bj.BayesianNetwork({"defaulted": []}, {"defaulted": [0, 1]}).write_bif(path)


def test_dot_keeps_any_name_as_text():
    name = 'a "b" -> \\N &lt; }'
    net = bj.BayesianNetwork({"node": [name]}, {name: ["x y", "é\\"], "node": [0, 1]})
    with warnings.catch_warnings(action="ignore"):
        (graph,) = pydot.graph_from_dot_data(net.to_dot(states=True))
    (arc,) = graph.get_edges()
    label = graph.get_node(arc.get_source())[0].get("label")
    assert label == r'"a \"b\" -> \\N &amp;lt; }\nx y\né\\"'
    assert len(graph.get_nodes()) == len(net.parents)
