"""Bayesian networks, whose nodes are conjugate models batched over their parents' states."""

from bayesjax.networks.data import read_states
from bayesjax.networks.network import BayesianNetwork, read_bif
from bayesjax.networks.queries import Query
from bayesjax.networks.search import learn_structure
from bayesjax.networks.statistics import NetworkStatistics

__all__ = [
    "BayesianNetwork",
    "NetworkStatistics",
    "Query",
    "learn_structure",
    "read_bif",
    "read_states",
]
