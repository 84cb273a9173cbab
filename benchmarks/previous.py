"""What release 0.2.0 trains, and what its default run costs. `models.py` runs this under 0.2.0."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeKingston

import qrbm_compile as qrbm
from qrbm_compile.data.dataset import Dataset

assert not hasattr(qrbm, "QRBM"), "That folder holds no checkout of release 0.2.0."
warnings.simplefilter("ignore")
folder, options = Path(sys.argv[1]), json.loads(sys.argv[2])
X, X_test, y, y_test, signals = np.load(folder / "data.npz").values()
model = qrbm.train(Dataset(X, y, signals=bool(signals)), holdout=0, **options).model
qrbm.save(model, folder / "model.npz", overwrite=True)
inputs = model.inputs(X_test, allow_clipping=True)

# That release had no formula for IBM. Here it pays for one job a layer, and not for its circuits'
# length, so this is a little too low.
kingston = qrbm.plan(qrbm.compile(model.network, FakeKingston()), len(inputs), 1000)
figures = {"kingston": 2 * len(model.network.layers) + 252e-6 * kingston.shots}
if len(model.network.layers) == 1 and signals:
    # By its name, the target would be the installed release's.
    willow = Path(qrbm.__file__).parents[1] / "targets" / "willow_pink.toml"
    program = qrbm.compile(model.network, willow)
    runs = (qrbm.run(program, inputs, "qvm", seed=seed).probabilities for seed in range(5))
    figures["willow"] = qrbm.plan(program, len(inputs), 1000).seconds
    figures["willow accuracy"] = 100 * np.mean([model.winners(run) == y_test for run in runs])
(folder / "figures.json").write_text(json.dumps(figures))
