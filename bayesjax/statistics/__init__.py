"""Sufficient statistics, and their reduction from rows of data."""

from bayesjax.statistics.base import Statistics, derived_statistics
from bayesjax.statistics.collect import collect
from bayesjax.statistics.comoments import Comoments
from bayesjax.statistics.factored import FactoredComoments
from bayesjax.statistics.moments import Moments
from bayesjax.statistics.nodes import Nodes
from bayesjax.statistics.processes import sum_over_processes
from bayesjax.statistics.rows import Rows
from bayesjax.statistics.schema import Relation, Schema
from bayesjax.statistics.tally import Tally
from bayesjax.statistics.terms import OneHot

__all__ = [
    "Comoments",
    "FactoredComoments",
    "Moments",
    "Nodes",
    "OneHot",
    "Relation",
    "Rows",
    "Schema",
    "Statistics",
    "Tally",
    "collect",
    "derived_statistics",
    "sum_over_processes",
]
