"""Settings for the tests and the doctests alike."""

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def numpyro_broadcasting():
    """NumPyro's own densities broadcast across ranks."""
    with jax.numpy_rank_promotion("allow"):
        yield
