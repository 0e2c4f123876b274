"""The tables and the structure of the ALARM network, against pgmpy and pyAgrum."""

import functools
import gzip
import logging
import os
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import bayesjax as bj
from benchmarks.harness import Job


@functools.cache
def alarm():
    """The network as pgmpy ships it."""
    packed = distribution("pgmpy").locate_file("pgmpy/utils/example_models/alarm.bif.gz")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "alarm.bif")
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        return bj.read_bif(path)


def simulated(rows):
    columns = alarm().sample(jax.random.key(0), rows)
    return pd.DataFrame(
        {k: pd.Categorical(columns[k], states) for k, states in alarm().states.items()}
    )


def tables(rows):
    import pyagrum as gum
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    frame, parents, states = simulated(rows), alarm().parents, alarm().states
    arcs = [(parent, child) for child in parents for parent in parents[child]]

    def ours():
        return bj.BayesianNetwork(parents, states).condition(frame).mean

    def pgmpy():
        estimator = DiscreteBayesianEstimator(states, equivalent_sample_size=1)
        model = DiscreteBayesianNetwork(arcs).fit(frame, estimator=estimator)
        return {cpd.variable: cpd.values for cpd in model.get_cpds()}

    def loaded():
        learner = gum.BNLearner(frame)
        learner.useBDeuPrior(1.0)
        return learner

    def pyagrum(learner):
        dag = gum.DAG()
        dag.addNodes(len(parents))
        for arc in arcs:
            dag.addArc(*map(learner.idFromName, arc))
        found = learner.learnParameters(dag, False)
        return {name: found.cpt(name).toarray() for name in parents}

    ready = loaded()
    return Job(
        ours,
        {"pgmpy": pgmpy, "pyAgrum": lambda: pyagrum(loaded())},
        10,
        also={"pyAgrum, rows already loaded": lambda: pyagrum(ready)},
        # Each library orders the axes in its own way.
        digest=lambda found: {name: np.sort(np.ravel(table)) for name, table in found.items()},
    )


def structure():
    import pyagrum as gum

    published = Path(os.environ.get("BAYESJAX_TEST_DATA", ""), "alarm_20000.csv")
    frame = pd.read_csv(published) if published.exists() else simulated(20_000)

    def loaded():
        learner = gum.BNLearner(frame)
        learner.useScoreBDeu()
        learner.useNoPrior()
        learner.useGreedyHillClimbing()
        return learner

    def pyagrum(learner):
        dag, name = learner.learnDAG(), learner.nameFromId
        return {name(node): [name(parent) for parent in dag.parents(node)] for node in dag.nodes()}

    def score(parents):
        net = bj.BayesianNetwork(parents, frame)
        return net.log_evidence(net.statistics(frame))

    def ours():
        return bj.learn_structure(frame, progress=False).parents

    ready = loaded()
    if score(ours()) < score(pyagrum(ready)) - 1e-6:
        raise AssertionError("pyAgrum found a better graph.")
    return Job(
        ours,
        {"pyAgrum": lambda: pyagrum(loaded())},
        2,
        also={"pyAgrum, rows already loaded": lambda: pyagrum(ready)},
        digest=score,
        rtol=0.02,
    )


JOBS = {
    "ALARM's tables from 200,000 rows": lambda: tables(200_000),
    "ALARM's tables from 2M rows": lambda: tables(2_000_000),
    "ALARM's structure from 20,000 rows": structure,
}
