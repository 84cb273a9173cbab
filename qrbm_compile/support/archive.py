"""Reading files that may be damaged, of another kind, or from a newer release."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import PathLike


@contextmanager
def explained(path: PathLike, kind: str) -> Iterator[None]:
    """Turn whatever a library raises for a bad byte into a QRBMError that names the file."""
    try:
        yield
    except (QRBMError, MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise QRBMError(f"{error.filename}: {error.strerror}.") from error
        raise QRBMError(f"{path} is damaged or is not {kind} ({error}).") from error


class _NewerFormat(QRBMError):
    """A file that is sound, but that this release cannot read."""


def check_version(path: PathLike, version: Any, newest: int) -> None:
    """Refuse one of our own files if this release does not know its format."""
    if version > newest:
        raise _NewerFormat(
            f"{path} has format version {version}, which is newer than this release. "
            "To read it, upgrade qrbm-compile."
        )
    if version not in range(1, newest + 1):
        raise ValueError(f"there is no format version {version!r}.")


@contextmanager
def unless_damaged(path: PathLike) -> Iterator[None]:
    """Blame one of our own files for whatever goes wrong in making objects of its content."""
    try:
        yield
    except _NewerFormat:
        raise
    except KeyError as error:
        raise QRBMError(f"{path} is damaged: {error} is missing.") from error
    except (IndexError, RecursionError, TypeError, ValueError) as error:
        raise QRBMError(f"{path} is damaged: {str(error).removesuffix('.')}.") from error


def open_zip(file: PathLike | IO[bytes], path: PathLike, max_bytes: int) -> zipfile.ZipFile:
    """A zip archive that unpacks to at most `max_bytes`."""
    archive = zipfile.ZipFile(file)
    if (size := sum(member.file_size for member in archive.infolist())) > max_bytes:
        archive.close()
        raise QRBMError(f"{path} unpacks to {size:,} bytes, and the limit is {max_bytes:,}.")
    return archive


def read_arrays(path: PathLike, *, max_bytes: int) -> dict[str, NDArray[Any]]:
    """Every array in an .npz file, by name. Nothing past `max_bytes` is read."""
    arrays = {}
    with explained(path, "an .npz file"), open_zip(path, path, max_bytes) as archive:
        for member in archive.namelist():
            if (name := member.removesuffix(".npy")) != member:
                with archive.open(member) as stream:
                    arrays[name] = read_array(stream, f"{path}: {name!r}")
    return arrays


def read_array(stream: IO[bytes], source: object) -> NDArray[Any]:
    """The content of an .npy file. Nothing is unpickled."""
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except MemoryError:
        raise ValueError("an array claims to be larger than memory") from None
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        raise QRBMError(
            f"{source} holds pickled objects, which are unsafe to read. Save it as numbers or "
            "text, with .astype(float) or .astype(str), or .toarray() for a sparse matrix."
        ) from None
    if stream.read(1) or array.size > stream.tell():
        raise ValueError("the size of an array does not match its shape")
    return array
