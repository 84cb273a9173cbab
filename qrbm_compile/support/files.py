"""Writing files and folders whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qrbm_compile.errors import QRBMError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, *, overwrite: bool = False) -> None:
    """Refuse an output path before any work is spent on it."""
    path = Path(path)
    empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not (overwrite or empty_folder):
        raise QRBMError(
            f"{path} already exists. Choose another path, or pass --overwrite (overwrite=True)."
        )
    folder = path.resolve().parent
    if not folder.is_dir():
        raise QRBMError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise QRBMError(f"Cannot write {path}: the folder {folder} is not writable.")


@contextmanager
def atomic(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path at which to build a file or folder; move it to `path` on success."""
    check_writable(path, overwrite=overwrite)
    final = Path(path).resolve()
    with _naming(path), tempfile.TemporaryDirectory(prefix=".qrbm-", dir=final.parent) as folder:
        scratch = Path(folder)
        draft = scratch / final.name
        yield draft
        check_writable(path, overwrite=overwrite)  # It may have appeared meanwhile.
        if final.exists() and final.is_dir() != draft.is_dir():
            raise QRBMError(
                f"Cannot write {path}: it is a {'folder' if final.is_dir() else 'file'}."
            )
        if final.is_dir():
            final.rename(scratch / f"{final.name}.replaced")
        draft.replace(final)


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Blame `path` for a failed write, whose error names no file or only a scratch one."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or ".qrbm-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
