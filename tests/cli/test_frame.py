import json
import os
import subprocess
import sys

import numpy as np
import pytest

from qrbm_compile import __version__
from qrbm_compile.cli import console
from qrbm_compile.model import Scores


def test_version(qrbm):
    assert qrbm("--version") == (0, f"qrbm-compile {__version__}\n", "")


def test_help_imports_nothing_heavy():
    script = "import sys, qrbm_compile.cli; print({'numpy', 'cirq', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("printing", ["print_json({})", "stdout.print('text')"])
def test_a_closed_pipe_ends_quietly(printing):
    script = (
        "from qrbm_compile.cli import app, console, main\n"
        f"app.command('say')(lambda: console.{printing})\nmain(['say'])"
    )
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([sys.executable, "-c", script], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("error", "status", "err"),
    [(KeyboardInterrupt, 130, ""), (MemoryError("No 9 TB."), 1, "Error: Out of memory. No 9 TB.")],
)
def test_interruptions_leave_no_traceback(qrbm, monkeypatch, error, status, err):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr("qrbm_compile.read_data", fail)
    outcome = qrbm("train", "d.npz", "-o", "m.npz")
    assert (outcome.status, outcome.err.strip()) == (status, err)


def test_json_takes_numpy_values(capsys):
    console.print_json({"a": np.eye(1), "b": np.int64(2), "c": np.array(["é"])})
    assert json.loads(capsys.readouterr().out) == {"a": [[1]], "b": 2, "c": ["é"]}


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_goes_to_standard_error(capsys, monkeypatch, terminal):
    monkeypatch.setattr(console, "SECONDS_BETWEEN_LOG_LINES", 0)
    monkeypatch.setattr(
        console, "stderr", console.Console(stderr=True, markup=False, force_terminal=terminal)
    )
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_bar("[/slow]") as progress:
        progress(1, 2)
    out, err = capsys.readouterr()
    assert not out
    assert "[/slow]" in err


def test_many_classes_are_listed_by_their_hits(capsys):
    console.print_scores(Scores(np.eye(12, dtype=int) + 2, 0).to_dict(), list("abcdefghijkl"))
    assert capsys.readouterr().out.splitlines()[-2].split() == ["(12)", "l", "3", "25", "12.0%"]
