"""Sufficient statistics, and their reduction from rows of data."""

from bayesjax.statistics.base import Statistics
from bayesjax.statistics.collect import collect
from bayesjax.statistics.moments import Moments
from bayesjax.statistics.nodes import Nodes
from bayesjax.statistics.rows import Rows
from bayesjax.statistics.schema import OneHot, Relation, Schema
from bayesjax.statistics.tally import Tally

__all__ = [
    "Moments",
    "Nodes",
    "OneHot",
    "Relation",
    "Rows",
    "Schema",
    "Statistics",
    "Tally",
    "collect",
]
