"""Joins JAX processes on this machine, listening on loopback alone."""

import functools
import os
import socket

import jax
from jaxlib import _jax


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def join(address: str, processes: int, rank: int) -> None:
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    jax.config.update("jax_platforms", "cpu")
    # JAX has no setting for the address on which its collectives listen.
    _jax.make_gloo_tcp_collectives = functools.partial(
        _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
    )
    jax.distributed.initialize(
        address,
        processes,
        rank,
        cluster_detection_method="deactivate",
        initialization_timeout=120,
        coordinator_bind_address=address,
    )
