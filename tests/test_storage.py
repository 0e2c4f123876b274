"""Files come back bit for bit, or not at all."""

import datetime
import json
import os
import signal
import subprocess
import sys
import zipfile
import zoneinfo
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bayesjax as bj
from bayesjax.storage.archive import write_archive
from tests import saved
from tests.catalogue import CASES, assert_trees_close

BELIEF = bj.Beta([0.1, 1e300], [np.pi, 1e-300])


class Params(NamedTuple):
    slope: float


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state"


def opened(name):
    return bj.load(Path(saved.__file__).with_name(f"{name}.v1.npz"))


def contents(value):
    if isinstance(value, bj.PosteriorTable):
        return value.model, value.statistics, {k: v.tolist() for k, v in value.keys.items()}
    return value


def assert_identical(left, right):
    assert jax.tree.structure(left) == jax.tree.structure(right)
    for a, b in zip(jax.tree.leaves(left), jax.tree.leaves(right), strict=True):
        assert type(a) is type(b)
        if hasattr(a, "dtype"):
            assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
        else:
            assert repr(a) == repr(b)


@pytest.mark.slow(but=["fit", "network"])
@pytest.mark.parametrize("name", saved.NAMES)
def test_version_1_opens_and_a_new_file_is_exact(name, path):
    value, old = saved.fresh(name), opened(name)
    bj.save(path, value)
    assert_identical(contents(bj.load(path)), contents(value))
    if isinstance(old, dict):
        value = {key: value[key] for key in old}
    if name == "fit":
        old, value = (
            [(r.model, r.log_evidence, r.params, r.standard_errors) for r in rs]
            for rs in (old, value)
        )
    if name == "table":
        old, value = (
            {k: v.tolist() for k, v in t.update(saved.ROWS, x="y").summary().items()}
            for t in (old, value)
        )
        assert [old.pop(key) for key in list(saved.ROWS)[:-1]] == [
            value.pop(key) for key in list(saved.ROWS)[:-1]
        ]
    assert jax.tree.structure(old) == jax.tree.structure(value)
    assert_trees_close(old, value, 1e-6, 1e-12)


def test_a_regression_of_version_2_opens_with_its_faint_directions():
    old = bj.load(Path(saved.__file__).with_name("regression.v2.npz"))
    held = [(s.count, s.mean, s.m2, s.factors) for s in (old, saved.fresh("regression"))]
    assert_trees_close(*held, 1e-6, 1e-12)
    assert (np.diag(old.factors)[1:] > 0).all()


@pytest.mark.slow
def test_a_table_of_regressions_of_version_1_carries_on():
    old = bj.load(Path(saved.__file__).with_name("regressions.v1.npz"))
    assert_trees_close(
        *(
            table.update(saved.LINES, x="y", features=["one", "t"]).posterior
            for table in (old, saved.fresh("regressions"))
        ),
        1e-9,
        1e-12,
    )


def test_every_built_in_model_is_in_the_version_1_files():
    public = {
        kind for kind in vars(bj).values() if isinstance(kind, type) and issubclass(kind, bj.Model)
    }
    assert public - {type(case.model) for case in CASES.values()} == {bj.Model}
    assert {type(model) for model in opened("models").values()} <= public


def test_containers_and_scalars_are_exact(path):
    value = {
        "a": [1, 2**70, -0.0, float("nan"), None, True, "\ud800"],
        "b": (Params(0.1), np.float32(1), jnp.arange(3), np.ones((2, 3)).T, np.zeros((0, 2))),
    }
    bj.save(path, value)
    assert_identical(bj.load(path), value)
    assert os.listdir(path.parent) == ["state"]
    with np.load(path, allow_pickle=False) as archive:
        assert json.loads(archive["header"].tobytes())["version"] == 2


def test_a_time_keeps_its_zone(path):
    time = datetime.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    bj.save(path, [time, pd.Timestamp(time)])
    assert repr(bj.load(path)) == repr([time, pd.Timestamp(time)])


def test_no_truncated_or_flipped_file_gives_another_value(path):
    bj.save(path, BELIEF)
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="truncated or altered"):
            bj.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x15]) + whole[place + 1 :])
        try:
            outcome = bj.load(path)
        except ValueError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            assert "truncated or altered" in outcome
        else:  # a byte of the zip that holds no data, such as a date
            assert_identical(outcome, BELIEF)


def test_a_flipped_shape_does_not_shorten_a_long_array(path):
    bj.save(path, np.arange(90_000))
    path.write_bytes(path.read_bytes().replace(b"(90000,)", b"(10000,)"))
    with pytest.raises(ValueError, match="truncated or altered"):
        bj.load(path)


def rewritten(path, header=lambda text: text, **arrays):
    bj.save(path, BELIEF)
    with np.load(path) as archive:
        members = dict(archive) | arrays
    members["header"] = np.frombuffer(header(members["header"].tobytes()), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **members)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: rewritten(p, **{"0": np.ones(2)}), "checksum"),
        (lambda p: rewritten(p, lambda text: text.replace(b"Beta", b"Gamma")), "checksum"),
        (
            lambda p: rewritten(p, lambda text: text.replace(b'"version": 2', b'"version": 3')),
            "version 3.*Upgrade",
        ),
        (lambda p: rewritten(p, **{"0": np.array([print])}), "allow_pickle"),
        (lambda p: zipfile.ZipFile(p, "w").close(), "not written by"),
        (
            lambda p: write_archive(p, {"batched": [["this", "Zen"], {"dict": []}]}, []),
            "Zen, which is not defined here",
        ),
        (lambda p: write_archive(p, {"eval": ["1"]}, []), "does not describe"),
    ],
)
def test_a_file_that_is_not_ours_as_written_is_refused(path, spoil, message):
    spoil(path)
    with pytest.raises(ValueError, match=message):
        bj.load(path)
    assert "this" not in sys.modules


def test_a_value_that_cannot_be_saved_leaves_the_old_file(path):
    bj.save(path, BELIEF)
    path.chmod(0o600)
    with pytest.raises(TypeError, match="function cannot be saved"):
        bj.save(path, [BELIEF, lambda: 0])
    assert_identical(bj.load(path), BELIEF)
    bj.save(path, 1)
    assert path.stat().st_mode & 0o777 == 0o600


KILLED_WHILE_WRITING = """
import os, signal, sys, numpy as np, bayesjax as bj
try:
    bj.load(sys.argv[1])
except ValueError as error:
    print(error, flush=True)
write = np.lib.format.write_array
np.lib.format.write_array = lambda *a, **k: (write(*a, **k), os.kill(os.getpid(), signal.SIGKILL))
bj.save(sys.argv[1], np.ones(100_000))
"""


def test_a_killed_process_leaves_the_old_file_and_32_bits_refuse_to_round_it(path):
    bj.save(path, BELIEF)
    command, env = (
        [sys.executable, "-c", KILLED_WHILE_WRITING, path],
        os.environ | {"JAX_ENABLE_X64": "0"},
    )
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, cwd=Path(__file__).parents[1]
    )
    assert done.returncode == -signal.SIGKILL
    assert "32-bit mode would round" in done.stdout
    assert_identical(bj.load(path), BELIEF)
