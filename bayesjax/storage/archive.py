"""The file: an NPZ archive whose header holds a version, a description and a checksum."""

import hashlib
import json
import os
import tokenize
import zipfile
from typing import Any

import numpy as np

from bayesjax._core.files import replacing

FORMAT, VERSION = "bayesjax", 1

_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, MemoryError, OSError, RuntimeError, ValueError)
_DAMAGE_TO_AN_ARRAY = (OverflowError, SyntaxError, TypeError, tokenize.TokenError)


def write_archive(path: str | os.PathLike[str], description: Any, arrays: list[np.ndarray]) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "sha256": _checksum(description, arrays),
        "value": description,
    }
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    members |= {str(number): array for number, array in enumerate(arrays)}
    with replacing(path) as file:
        np.savez(file, **members)


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, list[np.ndarray]]:
    """The description and the arrays, once their version and checksum have passed."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(_member(archive, "header").tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it names another format")
            if not (newer := header["version"] > VERSION):
                arrays = [_member(archive, str(i)) for i in range(len(archive.namelist()) - 1)]
                if header["sha256"] != _checksum(header["value"], arrays) or header["version"] < 1:
                    raise ValueError("its contents do not match their checksum")
        except (*_DAMAGE, *_DAMAGE_TO_AN_ARRAY) as error:
            raise ValueError(
                f"{path} is truncated or altered, or was not written by bayesjax.save: {error}."
            ) from None
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, but this release reads up to version "
            f"{VERSION}. Upgrade bayesjax to open it."
        )
    return header["value"], arrays


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """A compressed member could unpack to far more than the file's size, and we write none."""
    if archive.getinfo(f"{name}.npy").compress_type != zipfile.ZIP_STORED:
        raise ValueError("it has been compressed")
    with archive.open(f"{name}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _checksum(description: Any, arrays: list[np.ndarray]) -> str:
    layouts = [(array.dtype.str, array.shape) for array in arrays]
    digest = hashlib.sha256(json.dumps([description, layouts]).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
