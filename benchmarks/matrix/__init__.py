"""Every feature, through each interface, at four sizes, beside what a user would write instead."""

from benchmarks.matrix import beliefs, inference, networks, priors, rows, tables  # noqa: F401
from benchmarks.matrix.cases import CASES

__all__ = ["CASES"]
