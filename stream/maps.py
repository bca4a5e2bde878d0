"""Saved maps: a zip of .npy arrays, as `numpy.savez` writes, with no pickle."""

import os
import zipfile
import zlib

import numpy as np

from kinopsis.core.errors import InputError
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.stream.files import expanded, replacing

VERSION = 1


def save_map(path: str | os.PathLike[str], atlas: Atlas, overwrite: bool = False) -> None:
    arrays = {"kinopsis_map": np.array([VERSION]), **atlas.arrays()}
    with replacing(expanded(path), overwrite) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def load_map(path: str | os.PathLike[str]) -> Atlas:
    atlas = Atlas()
    try:
        with zipfile.ZipFile(expanded(path)) as archive:
            (version,) = _read(archive, "kinopsis_map", np.array([0])).tolist()
            if version != VERSION:
                raise InputError(f"the map's format is version {version}, and we read {VERSION}")
            atlas.restore({name: _read(archive, name, most) for name, most in atlas.layout.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'the map is damaged'}") from None
    except (ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: not a Kinopsis map, or a damaged one") from None
    return atlas


def _read(archive: zipfile.ZipFile, name: str, most: np.ndarray) -> np.ndarray:
    """Read an array like `most`, but perhaps shorter. Its header is checked before any is kept."""
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
        alike = dtype == most.dtype and len(shape) == most.ndim and shape[1:] == most.shape[1:]
        if by_columns or not alike or not 0 <= shape[0] <= len(most):
            raise InputError(f"the map's {name} have a wrong type or size")
        return np.frombuffer(file.read(most[: shape[0]].nbytes), dtype).reshape(shape)
