"""The weak hyperprior, and what users may pass in its place."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesjax.fitting.objective import Local
from bayesjax.fitting.spaces import compiled_anew

_WEAK_SPREAD = 3.0


class Penalty(NamedTuple):
    """A normal density for each coordinate. A precision of 0 is flat."""

    centre: Any
    precision: Any

    @classmethod
    def about(cls, starts: Any, is_log: Any, weak: bool) -> Penalty:
        """The weak hyperprior of each problem, or none. The starts put it on the data's scale."""
        return cls(starts.mean(1), is_log * (weak / _WEAK_SPREAD**2))

    def loss(self, x: Any) -> Any:
        return (self.precision * (x - self.centre[0]) ** 2).sum() / 2

    def added_to(self, evaluate: Callable[..., Local], starts: int) -> Callable[..., Local]:
        """The `evaluate` of a `Landscape`, with this penalty."""

        def penalised(x: Any, probes: Any, which: Any) -> Local:
            local = evaluate(x, probes, which)
            gap = (
                x
                - self.centre[(which if isinstance(x, np.ndarray) else np.arange(len(x))) // starts]
            )
            slope = self.precision[None] * gap
            return local._replace(
                loss=local.loss + (slope * gap).sum(1) / 2,
                gradient=local.gradient + slope,
                products=local.products + self.precision[None, None] * probes,
            )

        return penalised


def checked_hyperprior(hyperprior: Any) -> tuple[bool, Any]:
    """Whether it is the weak one, and if it is a function, that as a pytree."""
    if callable(hyperprior):
        return False, compiled_anew(hyperprior)
    if hyperprior is None or (isinstance(hyperprior, str) and hyperprior == "weak"):
        return hyperprior is not None, None
    raise TypeError(
        f'hyperprior must be "weak" or a function that gives a log density, not {hyperprior!r}.'
    )
