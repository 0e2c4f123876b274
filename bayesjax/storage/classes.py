"""Names for classes, which are looked up only among those that are already defined."""

from collections.abc import Iterator
from typing import Any

from bayesjax.families import Family
from bayesjax.models import Model
from bayesjax.statistics import Statistics, derived_statistics

BATCHED = Family, Model, Statistics


def class_name(kind: type) -> Any:
    """The name of a class of ours, [module, name] of a user's, or the recipe of a derived one."""
    if recipe := vars(kind).get("recipe") if issubclass(kind, Statistics) else None:
        parent, owner, *sums = recipe
        return {"parent": class_name(parent), "owner": class_name(owner), "sums": sums}
    return kind.__name__ if _is_ours(kind) else [kind.__module__, kind.__qualname__]


def named_class(name: Any, bases: tuple[type, ...] = BATCHED) -> Any:
    """A user's class may have moved, as from a script to a module. The latest definition wins."""
    if isinstance(name, dict):
        return derived_statistics(
            named_class(name["parent"]), named_class(name["owner"]), *name["sums"]
        )
    module, short = (None, name) if isinstance(name, str) else name
    found = [
        kind
        for kind in _descendants(bases)
        if kind.__qualname__ == short and _is_ours(kind) == (module is None)
    ]
    found = [kind for kind in found if kind.__module__ == module] or found
    if len({kind.__module__ for kind in found}) != 1:
        remedy = f"Import {module}, or define that class, first." if module else "Upgrade bayesjax."
        raise ValueError(f"The file holds a {short}, which is not defined here. {remedy}")
    return found[-1]


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("bayesjax.")


def _descendants(bases: Any) -> Iterator[type]:
    for base in bases:
        yield base
        yield from _descendants(type.__subclasses__(base))
