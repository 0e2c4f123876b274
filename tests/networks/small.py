"""A network small enough to enumerate."""

import itertools

import jax
import numpy as np
import pandas as pd

import bayesjax as bj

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
