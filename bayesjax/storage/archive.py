"""The file: an NPZ archive whose header holds a version, a description and a checksum."""

import hashlib
import json
import os
import tokenize
import zipfile
from typing import Any

import numpy as np

from bayesjax._core.files import replacing

FORMAT, VERSION = "bayesjax", 2

_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, MemoryError, OSError, RuntimeError, ValueError)
_DAMAGE_TO_AN_ARRAY = (OverflowError, SyntaxError, TypeError, tokenize.TokenError)


def write_archive(path: str | os.PathLike[str], description: Any, arrays: list[np.ndarray]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for number, array in enumerate(arrays):
            _add_member(archive, str(number), array)
        checksum = _checksum(description, archive, len(arrays))
        header = {"format": FORMAT, "version": VERSION, "sha256": checksum, "value": description}
        _add_member(archive, "header", np.frombuffer(json.dumps(header).encode(), np.uint8))


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, list[np.ndarray], int]:
    """The description, the arrays and the version, once that and the checksum have passed."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(_member(archive, "header").tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it names another format")
            if not (newer := header["version"] > VERSION):
                arrays = [_member(archive, str(i)) for i in range(len(archive.namelist()) - 1)]
                checksum = _checksum(header["value"], archive, len(arrays))
                if header["sha256"] != checksum or header["version"] < 1:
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
    return header["value"], arrays, header["version"]


def _add_member(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """A compressed member could unpack to far more than the file's size, and we write none."""
    if archive.getinfo(f"{name}.npy").compress_type != zipfile.ZIP_STORED:
        raise ValueError("it has been compressed")
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile checks a member's CRC only on reaching its end
            raise ValueError("an array does not fill its member")
    return array


def _checksum(description: Any, archive: zipfile.ZipFile, arrays: int) -> str:
    """It ties the description to the CRC that zip keeps of each array, so none is read twice."""
    codes = [archive.getinfo(f"{number}.npy").CRC for number in range(arrays)]
    return hashlib.sha256(json.dumps([description, codes]).encode()).hexdigest()
