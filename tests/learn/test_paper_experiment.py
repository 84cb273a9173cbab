import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from qrbm_compile.data.gearbox import simulate_gearbox

SCRIPT = str(Path(__file__).parents[2] / "examples" / "paper_experiment.py")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_experiment_runs_on_a_user_s_file_and_overwrites_nothing(tmp_path, monkeypatch):
    signals, labels = simulate_gearbox(20)
    np.savez(tmp_path / "own.npz", signals=signals, labels=[f"$\\{name}|$" for name in labels])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [SCRIPT, "own.npz", "--quick", "-o", "out"])
    runpy.run_path(SCRIPT, run_name="__main__")

    assert {path.name for path in Path("out").iterdir()} == {
        "tables.md",
        "signals.png",
        "depths.png",
    }
    lines = Path("out/tables.md").read_text(encoding="utf-8").splitlines()
    raw, spectral = (
        float(line.split("|")[-3].split("±")[0]) for line in lines if line.startswith("| QRBM⁴")
    )
    assert raw < 60 < 75 < spectral
    with pytest.raises(SystemExit, match="already exists"):
        runpy.run_path(SCRIPT, run_name="__main__")
