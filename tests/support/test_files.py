import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.files import atomic


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path, overwrite=True) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def test_nothing_is_replaced_unasked_even_if_it_appears_meanwhile(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(QRBMError, match="already exists"), atomic(path) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_a_file_never_replaces_a_folder(tmp_path):
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(QRBMError, match="is a folder"), atomic(tmp_path, overwrite=True) as draft:
        draft.write_text("file")
    assert (tmp_path / "notes").read_text() == "kept"


def test_a_write_past_the_size_limit_names_the_users_path(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large") as failure, atomic(tmp_path / "m") as draft:
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            draft.write_text("more than ten bytes")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (failure.value.filename, list(tmp_path.iterdir())) == (str(tmp_path / "m"), [])


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(QRBMError, match="does not exist"), atomic(tmp_path / "no" / "model"):
        pass
