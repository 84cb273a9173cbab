import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime import engine
from qrbm_compile.runtime.providers.engine.snapshot import Snapshot
from tests.runtime.engine.conftest import assert_complete, prepare
from tests.runtime.engine.server import Code

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "run_format_1"


def edit(path, **changes):
    path = Path(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_folder_of_format_1_opens():
    status = engine.status(FORMAT_1)
    assert status.finished and status.states == ("done", "done")
    assert status.bits(0).shape == (2, 20, 2)
    assert (
        len(Snapshot.parse(status.folder.snapshot_path.read_bytes(), "").target(None).qubits) == 8
    )
    assert np.array_equal(status.bits(1).mean(axis=1), np.load(FORMAT_1 / "result.npz")["raw"])


@pytest.mark.parametrize(
    ("changes", "cause"), [({"version": 4}, "newer"), ({"jobs": "2"}, "damaged.*jobs")]
)
def test_a_newer_or_damaged_record_is_refused(tmp_path, changes, cause):
    edit(shutil.copytree(FORMAT_1, tmp_path / "run") / "run.json", **changes)
    with pytest.raises(QRBMError, match=cause):
        engine.status(tmp_path / "run")


def test_a_users_own_folder_is_left_alone(server):
    Path("notes.txt").touch()
    for folder in ".", "notes.txt":
        for attempt in engine.status, engine.cancel, lambda folder: prepare(folder=folder):
            with pytest.raises(QRBMError, match="not a run folder"):
                attempt(folder)
    assert list(Path().iterdir()) == [Path("notes.txt")]


def test_damaged_bits_and_lost_records_are_fetched_and_not_run_again(server):
    first = prepare().submit()
    Path("run/result.npz").unlink()
    Path("run/jobs/0-0-000001.npz").write_bytes(b"PK")
    with pytest.raises(QRBMError, match=r"000001\.npz is damaged.*Delete it"):
        prepare().submit()
    shutil.rmtree("run/jobs")
    assert_complete(again := prepare().submit(), server)
    assert np.array_equal(again.samples(), first.samples())


def test_a_damaged_list_of_sent_jobs_is_named(server):
    server.refuse("before", "CreateQuantumJob", Code.ABORTED, nth=2)
    with pytest.raises(QRBMError):
        prepare().submit()
    Path("run/jobs/0-0-000001.sent.npz").write_bytes(b"PK")
    with pytest.raises(QRBMError, match=r"sent\.npz is damaged.*delete .*0-0-000001\.json"):
        prepare().submit()
    Path("run/jobs/0-0-000001.json").unlink()
    assert_complete(prepare().submit(), server)


def test_a_run_in_progress_is_locked_and_can_be_seen_cancelled_and_resumed(server):
    server.holding, waiting = True, Event()
    server.on("after", "GetQuantumJob", lambda context: waiting.set())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(prepare(timeout=20).submit)
        assert waiting.wait(20)
        with pytest.raises(QRBMError, match="in use by another process"):
            prepare()
        assert "0 done, 3 queued, 3 not submitted" in str(engine.status("run"))
        assert set(engine.cancel("run").states) <= {"cancelling", "cancelled"}
        with pytest.raises(QRBMError, match="run was cancelled"):
            running.result()
    server.release()
    assert not server.executions
    assert_complete(prepare().submit(), server)
    assert engine.cancel("run").finished


def test_cancelling_stops_a_run_that_has_nothing_in_the_queue(server):
    server.on("after", "GetQuantumResult", lambda _: Path("run/cancelled").touch(), nth=3)
    with pytest.raises(QRBMError, match="run was cancelled"):
        prepare().submit()
    assert len(server.jobs) == 3
