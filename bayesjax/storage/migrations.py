"""The fields that a value lacks if it was saved in an older format."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesjax.special import factors
from bayesjax.statistics import FactoredComoments


def upgraded(kind: type, fields: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2 and issubclass(kind, FactoredComoments):
        found = _factors(fields["m2"], fields["count"])
        return fields | {"factors": np.array(found) if type(fields["m2"]) is np.ndarray else found}
    return fields


@jax.jit
def _factors(m2: jax.Array, count: jax.Array) -> jax.Array:
    """Noise that `m2` has rounded away is not 0. It is taken as the most that could be hidden."""
    found = factors.of_matrix(m2, count)
    hidden = (found[..., -1, -1] == 0) & (count >= m2.shape[-1])
    most = factors.summing_error(m2, count) * m2[..., -1, -1]
    return found.at[..., -1, -1].add(jnp.where(hidden, most, 0).astype(found.dtype))
