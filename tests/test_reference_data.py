"""Fits to public data sets, against values from SciPy, statsmodels and R.

The files have licences of their own, so they live outside the project.
"""

import contextlib
import json
import os
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bayesjax as bj
from examples.change_points import detect
from tests.catalogue import assert_trees_close
from tests.test_sites import assert_agrees_with_the_uncollapsed_model

FOLDER = Path(os.environ.get("BAYESJAX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

pytestmark = pytest.mark.skipif(
    not (FOLDER / "reference.json").exists(),
    reason="the reference data are absent: name their folder in BAYESJAX_TEST_DATA",
)


def load(name):
    entry = json.loads((FOLDER / "reference.json").read_text())[name]
    return pd.read_csv(FOLDER / entry["file"]), entry["reference"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["coronary", "college_plans", "sachs_discrete", "asia_5000", "alarm_20000"]
)
def test_network_scores(name):
    frame, reference = load(name)
    priors = {"bdeu_1": {}, "bdeu_10": {"equivalent_sample_size": 10}, "k2": {"prior": "k2"}}
    nets = {k: bj.BayesianNetwork(reference["parents"], frame, **p) for k, p in priors.items()}
    stats = nets["k2"].statistics(frame)
    for score, net in nets.items():
        assert float(net.log_evidence(stats)) == pytest.approx(reference[score], abs=1e-6)
    assert_trees_close(
        nets["bdeu_1"].log_evidence_by_node(stats), reference["bdeu_1_by_node"], 0, 1e-6
    )


@pytest.mark.parametrize("name", ["asia_bif", "alarm_bif"])
def test_network_queries(name):
    entry = json.loads((FOLDER / "reference.json").read_text())[name]
    net = bj.read_bif(FOLDER / entry["file"])
    assert net.states == entry["reference"]["states"]
    for expected in entry["reference"]["queries"]:
        query = net.query(expected["target"], expected["evidence"])
        assert_trees_close({state: query[state] for state in query.states}, expected["posterior"])
        assert float(query.log_evidence) == pytest.approx(expected["log_p_evidence"], abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "by_pyagrum"),
    [
        ("coronary", None),
        ("college_plans", None),
        ("sachs_discrete", -36560.42),
        ("alarm_20000", -218122.91),
    ],
)
def test_structure_search_reaches_the_best_known_score(name, by_pyagrum, seed):
    frame, reference = load(name)
    net = bj.learn_structure(frame, seed=seed)
    least = by_pyagrum or reference["best_dag_bdeu_1"]["score"]
    assert net.log_evidence(net.statistics(frame)) >= least - 1e-6


def fitted_belief(model, statistics, reference, **options):
    with pytest.warns(bj.BoundaryWarning) if reference["boundary"] else contextlib.nullcontext():
        result = bj.fit(model, statistics, **options)
    assert result.converged
    assert result.at_boundary == reference["boundary"]
    assert result.log_evidence == pytest.approx(reference["log_marginal"], abs=1e-6)
    assert result.model.log_evidence(statistics).sum() == pytest.approx(
        reference["log_marginal"], abs=1e-6
    )
    for name in {"se_log_concentration", "se_log_alpha_sum"} & reference.keys():
        error = result.standard_error(lambda model: jnp.log(model.belief.strength))
        assert error == pytest.approx(reference[name], rel=1e-4)
    return result.model if options else result.model.belief


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["rat_tumours", "lahman_career", "lirat", "efron_morris", "cancer_mortality"]
)
def test_beta_binomial(name):
    frame, reference = load(name)
    model = bj.BinomialModel(bj.Beta(1, 1))
    statistics = model.statistics(frame.iloc[:, 1], trials=frame.iloc[:, 2], axis=())
    belief = fitted_belief(model, statistics, reference)
    if reference["boundary"]:
        assert_trees_close(belief.mean, reference["mean"], rtol=1e-5)
    else:
        assert_trees_close(belief, (reference["alpha"], reference["beta"]), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pumps", "scottish_lip_cancer", "heart_transplants"])
def test_gamma_poisson(name):
    frame, reference = load(name)
    model = bj.PoissonModel(bj.Gamma(1, 1))
    statistics = model.statistics(frame.iloc[:, 1], exposure=frame.iloc[:, 2], axis=())
    belief = fitted_belief(model, statistics, reference)
    assert_trees_close(belief, (reference["shape"], reference["rate"]), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "effect", "scale"),
    [("bcg", "log_rr", "var_log_rr ** 0.5"), ("eight_schools", "effect", "se")],
)
def test_random_effects(name, effect, scale):
    frame, reference = load(name)
    model = bj.NormalMeanModel(bj.Normal(0, 1))
    statistics = model.statistics(frame[effect], scale=frame.eval(scale), axis=())
    belief = fitted_belief(model, statistics, reference)
    expected = reference["mu"], reference["tau2"]
    assert_trees_close((belief.loc, belief.variance), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
def test_dirichlet_multinomial():
    frame, reference = load("twins_microbiome")
    counts = frame[list(reference["alpha"])]
    model = bj.MultinomialModel(bj.Dirichlet(np.ones(counts.shape[1])))
    belief = fitted_belief(model, model.statistics(counts, axis=()), reference)
    assert_trees_close(belief, np.array(list(reference["alpha"].values())), rtol=1e-5)


@pytest.mark.slow
def test_normal_inverse_gamma():
    frame, reference = load("radon_mn")
    reference = reference["normal_inverse_gamma"]
    model = bj.NormalModel(bj.NormalInverseGamma(0, 1, 1, 1))
    statistics = model.statistics(frame.log_radon, groups=frame.county.factorize()[0])
    belief = fitted_belief(model, statistics, reference)
    assert_trees_close(belief, [reference[key] for key in ("mu", "kappa", "a", "b")], rtol=1e-5)


@pytest.mark.slow
def test_a_shared_variance():
    frame, reference = load("radon_mn")
    reference, model = reference["shared_variance"], bj.NormalMeanModel(bj.Normal(0, 1), scale=1)
    statistics = model.statistics(frame.log_radon, groups=frame.county.factorize()[0])
    found = fitted_belief(model, statistics, reference, free="scale")
    expected = [reference[key] for key in ("mu", "tau2", "sigma2")]
    assert_trees_close((found.belief.loc, found.belief.variance, found.scale**2), expected, 1e-6)


@pytest.mark.slow
def test_the_nine_loci():
    frame, references = load("us_alleles")
    assert frame.locus.nunique() == 9
    for locus, rows in frame.groupby("locus"):
        alpha = references[locus]["alpha"]
        counts = rows.pivot(index="population", columns="allele", values="count")[list(alpha)]
        model = bj.MultinomialModel(bj.Dirichlet(np.ones(len(alpha))))
        belief = fitted_belief(model, model.statistics(counts, axis=()), references[locus])
        assert_trees_close(belief, np.array(list(alpha.values())), rtol=1e-5)


@pytest.mark.slow
def test_penguins():
    frame, reference = load("penguins")
    sizes, (species, names) = frame[reference["variables"]], frame.species.factorize()
    model = bj.MultivariateNormalModel(bj.NormalInverseWishart(*reference["fixed_prior"].values()))
    statistics = model.statistics(sizes, groups=species, mask=sizes.notna().all(axis=1))
    expected = [reference["fixed_prior_by_species"][name]["log_marginal"] for name in names]
    assert_trees_close(model.log_evidence(statistics), np.array(expected))
    fitted = [np.array(reference["fitted"][key]) for key in ("mean", "kappa", "nu", "psi")]
    assert_trees_close(fitted_belief(model, statistics, reference["fitted"]), fitted, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("coal_disasters", bj.PoissonModel(bj.Gamma(1, 1))),
        ("nile", bj.NormalModel(bj.NormalInverseGamma(900, 0.1, 2, 20_000))),
    ],
)
def test_change_points(name, model):
    frame, reference = load(name)
    years, x = frame.to_numpy().T
    before = np.triu(np.ones((len(x), len(x)), bool), 1)[:, 1:]
    rows = np.broadcast_to(x[:, None], before.shape)
    each = sum(
        model.log_evidence(model.statistics(rows, axis=0, mask=m)) for m in (before, ~before)
    )
    total = np.logaddexp.reduce(np.asarray(each))
    found = model.log_evidence(model.statistics(x, axis=0)), total - np.log(len(each))
    assert_trees_close(found, [reference[f"log_marginal_{k}_change"] for k in ("no", "one")])
    assert years[1 + each.argmax()] == reference["map_first_year_of_new_regime"]

    many = reference["many_changes"]
    run = detect(model, model.statistics(x[:, None], axis=()), many["hazard"], guesses=len(x))
    evidence, start, probability = (part[-1, 0] for part in run)
    assert years[start] == many["map_start_of_last_segment"]
    assert_trees_close((evidence, probability), (many["log_marginal"], many["probability"]), 1e-10)


@pytest.mark.slow
@pytest.mark.usefixtures("numpyro_broadcasting")
def test_marginalize_agrees_with_the_uncollapsed_model_on_the_rat_tumours():
    rats, _ = load("rat_tumours")
    assert_agrees_with_the_uncollapsed_model(rats.tumours.to_numpy(), rats.rats.to_numpy())
