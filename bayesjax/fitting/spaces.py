"""What a fit searches: a vector of free numbers, and the parameters and model that it stands for.

A space is a pytree with `params_at(x, data)` and `model_for(params, covariates)`.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial

from bayesjax._core.pytree import Batched
from bayesjax.fitting.objective import Compressed


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Names:
    """The paths of the fields that are searched, and of those that their family sets."""

    searched: frozenset[str]
    profiled: frozenset[str]


class Fields(NamedTuple):
    """Some fields of a model, each through the chart of its support. The parameters are the model.

    Constants with a value for each group are left out of `model`, and arrive as covariates.
    """

    model: Any
    names: Names

    @classmethod
    def of(cls, model: Any, fixed: tuple[str, ...], free: tuple[str, ...]) -> Fields:
        """The belief's fields but for those `fixed`, and the model's constants that are `free`."""
        paths = list(searchable(model))
        in_belief = {
            path.removeprefix("belief."): path for path in paths if path.startswith("belief.")
        }
        constants = {
            path.removeprefix("constants."): path
            for path in paths
            if path not in in_belief.values()
        }
        for argument, given, known in (("fixed", fixed, in_belief), ("free", free, constants)):
            for name in given:
                if name not in known:
                    owner = "belief's fields" if argument == "fixed" else "model's own constants"
                    raise ValueError(
                        f"{argument}= names {name!r}, but the {owner} are {list(known)}."
                    )
        if free and model.batch_shape:
            raise ValueError(
                "A constant with a value for each group cannot be freed. Give the model one value."
            )
        searched = {path for name, path in in_belief.items() if name not in fixed} | {
            constants[name] for name in free
        }
        profiled = {f"belief.{name}" for name in model.belief.profiled_fields} & searched
        if not searched - profiled:
            raise ValueError("fixed= leaves no field to search.")
        shared = model.unchecked(belief=model.belief) if model.batch_shape else model
        return cls(shared, Names(frozenset(searched - profiled), frozenset(profiled)))

    @property
    def searched(self) -> frozenset[str]:
        return self.names.searched

    def free_of(self, model: Any) -> tuple[Array, Array]:
        """The free numbers of a model like this one, and which of them are logarithms."""
        parts = _to_free(model, self.names.searched)
        free, is_log = (
            ravel_pytree({path: pair[i] for path, pair in parts.items()})[0] for i in (0, 1)
        )
        return free, is_log

    def params_at(self, x: Array, data: Any = None) -> Any:
        shapes = jax.eval_shape(lambda model: _to_free(model, self.names.searched), self.model)
        _, unravel = ravel_pytree({path: jnp.zeros(pair[0].shape) for path, pair in shapes.items()})
        model = _from_free(self.model, unravel(x))
        if self.names.profiled and isinstance(data, Compressed):
            return model._replace(belief=model.belief.profiled(data.terms))
        return model

    def model_for(self, params: Any, covariates: Any) -> Any:
        return params if covariates is None else covariates._replace(belief=params.belief)


class Function(NamedTuple):
    """A user's own parameters, in units that give each a similar curvature at the start."""

    build: Callable[..., Any]
    start: Any
    unit: Any

    def params_at(self, x: Array, data: Any = None) -> Any:
        start, unravel = ravel_pytree(self.start)
        return unravel(start + self.unit * x)

    def model_for(self, params: Any, covariates: Any) -> Any:
        model = self.build(params) if covariates is None else self.build(params, covariates)
        return model.reshape(-1) if len(getattr(model, "batch_shape", ())) > 1 else model


def compiled_anew(function: Callable[..., Any]) -> Partial:
    """A user's function as a pytree. A cached kernel would keep the old values of its globals."""
    return Partial(lambda *arguments: function(*arguments))


def searchable(owner: Batched, prefix: str = "") -> Iterator[str]:
    """The path of every field whose support has a chart."""
    for name, value in vars(owner).items():
        if isinstance(value, Batched):
            yield from searchable(value, f"{prefix}{name}.")
        elif value is not None and owner.chart(name) is not None:
            yield prefix + name


def _over_components(function: Callable[..., Any], owner: Batched, name: str) -> Callable[..., Any]:
    return jax.vmap(function) if owner.fields[name].event_ndim else function


def _to_free(owner: Any, paths: frozenset[str], prefix: str = "") -> dict[str, tuple[Array, Any]]:
    found: dict[str, tuple[Array, Any]] = {}
    for name, value in vars(owner).items():
        path = prefix + name
        if any(other.startswith(f"{path}.") for other in paths):
            found |= _over_components(
                lambda part, path=path: _to_free(part, paths, f"{path}."), owner, name
            )(value)
        elif path in paths:
            free = owner.chart(name).free(value)
            found[path] = free, jnp.asarray(owner.chart(name).is_log(free.shape))
    return found


def _from_free(owner: Any, free: dict[str, Array]) -> Any:
    for name, value in vars(owner).items():
        inner = {
            path.partition(".")[2]: x for path, x in free.items() if path.startswith(f"{name}.")
        }
        if inner:
            owner = owner._replace(
                **{name: _over_components(_from_free, owner, name)(value, inner)}
            )
        elif name in free:
            owner = owner._replace(**{name: owner.chart(name).bound(free[name])})
    return owner
