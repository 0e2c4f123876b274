"""Settings for the tests and the doctests alike."""

import jax
import jax.extend
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 4)  # for the tests of sharding


def pytest_configure(config):
    """The tests for a GPU run where Hypothesis is not installed."""
    if config.pluginmanager.hasplugin("hypothesispytest"):
        from hypothesis import settings

        settings.register_profile(
            "seeded", derandomize=True, deadline=None, max_examples=60, database=None
        )
        settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The cases that a `slow` mark lists in `but` stay in `make test`."""
    for item in items:
        case = item.callspec.id if hasattr(item, "callspec") else None
        item.own_markers = [m for m in item.own_markers if case not in m.kwargs.get("but", ())]


@pytest.fixture
def numpyro_broadcasting():
    """NumPyro's own densities broadcast across ranks."""
    with jax.numpy_rank_promotion("allow"):
        yield


@pytest.fixture(autouse=True, scope="module")
def _release_kernels():
    """Kept to the end, the suite's kernels would pass Linux's limit on memory maps."""
    yield
    if len(jax.extend.backend.get_backend().live_executables()) > 500:
        jax.clear_caches()
