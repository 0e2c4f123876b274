"""Beliefs about a pair of parameters."""

from typing import Any, ClassVar

from bayesjax._core.checks import NUMBER, checked
from bayesjax.families.base import Family


class JointFamily(Family):
    """Summaries and draws are named pairs, and `log_prob`, `cdf` and `sf` take a pair.

    The mode, the density and the draws are joint. The rest describe each `marginal`.
    """

    parameters: ClassVar[Any]

    def marginal(self, name: str) -> Any:
        """The belief about one of the two parameters alone."""
        marginals = self._marginals()
        if name not in marginals._fields:
            choices = " or ".join(f'"{choice}"' for choice in marginals._fields)
            raise ValueError(f"name must be {choices}, not {name!r}.")
        return getattr(marginals, name)

    def _checked_value(self, value: Any) -> Any:
        names = self.parameters._fields
        if not isinstance(value, tuple | list) or len(value) != len(names):
            raise TypeError(f"value must be a pair ({', '.join(names)}), not {value!r}.")
        return self.parameters(*map(self._checked_part, names, value, strict=True))

    def _checked_part(self, name: str, value: Any) -> Any:
        return checked(name, value, NUMBER)
