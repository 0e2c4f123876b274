"""Threads, for work that NumPy or XLA would do on one core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax

_MAX_THREADS = 4


def useful_threads() -> int:
    """A thread for each core that this process may run on, up to a few."""
    return min(_MAX_THREADS, os.process_cpu_count() or 1)


def in_threads[Part, Result](
    function: Callable[[Part], Result], parts: Sequence[Part]
) -> list[Result]:
    """`function` of each part, in order."""
    if len(parts) < 2:
        return list(map(function, parts))
    wide, device = jax.enable_x64.value, jax.default_device.value

    def with_callers_settings(part: Part) -> Result:
        with jax.enable_x64(wide), jax.default_device(device):  # each thread has its own
            return function(part)

    with ThreadPoolExecutor(useful_threads()) as pool:
        return list(pool.map(with_callers_settings, parts))
