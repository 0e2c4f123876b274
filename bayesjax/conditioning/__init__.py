"""Expectations under an observed distribution. Like `distributions`, it loads on first use."""

from bayesjax.conditioning.expectations import Expected, expect, expectation, expectation_method
from bayesjax.conditioning.observed import Summary
from bayesjax.conditioning.statistics import expected_statistics

__all__ = [
    "Expected",
    "Summary",
    "expect",
    "expectation",
    "expectation_method",
    "expected_statistics",
]
