"""Every feature, through each interface, at three sizes, beside what a user would write instead."""

from benchmarks.matrix import beliefs, inference, rows, tables  # noqa: F401 (they register cases)
from benchmarks.matrix.cases import CASES

__all__ = ["CASES"]
