"""Reading .npz files that may be damaged or of another kind."""

import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import PathLike


def read_arrays(path: PathLike, *, max_bytes: int) -> dict[str, NDArray[Any]]:
    """Every array in the file, by name. Nothing is unpickled, and nothing past `max_bytes` read."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > max_bytes:
                raise QRBMError(
                    f"{path} unpacks to {size:,} bytes, and the limit is {max_bytes:,}."
                )
            return {
                member.removesuffix(".npy"): _read_array(archive, member, path)
                for member in archive.namelist()
                if member.endswith(".npy")
            }
    except QRBMError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have several for a bad byte.
        if isinstance(error, OSError) and error.filename:
            raise QRBMError(f"{path}: {error.strerror}.") from error
        raise QRBMError(f"{path} is damaged or is not an .npz file ({error}).") from error


def _read_array(archive: zipfile.ZipFile, member: str, path: PathLike) -> NDArray[Any]:
    with archive.open(member) as stream:
        try:
            array = np.lib.format.read_array(stream, allow_pickle=False)
        except ValueError as error:
            if "Object arrays" not in str(error):
                raise
            raise QRBMError(
                f"{path}: {member.removesuffix('.npy')!r} holds pickled objects, which are unsafe "
                "to read. Save it as numbers or text, with .astype(float) or .astype(str)."
            ) from None
        if stream.read(1) or array.size > archive.getinfo(member).file_size:
            raise ValueError(f"the size of {member} does not match its shape")
        return array
