"""Run a layer's symbolic circuit with plain Cirq, then give it new weights without routing."""

import cirq
import numpy as np

import qrbm_compile as qrbm

rng = np.random.default_rng(0)
X = rng.random((2, 4))
program = qrbm.compile(qrbm.RotationLayer(np.zeros((4, 2)), np.zeros(2)), target="willow_pink")
simulator = cirq.Simulator(seed=0)

for step in range(2):
    layer = qrbm.RotationLayer(rng.normal(size=(4, 2)), rng.normal(size=2))
    (tile,) = program.rebind(layer).layers[0].tiles()
    results = simulator.run_sweep(tile.circuit(), tile.sweep(X), repetitions=4000)
    measured = np.array([result.measurements["units"].mean(axis=0) for result in results])
    error = abs(measured - layer.probabilities(X)).max()
    print(f"Weights {step}: measured on {tile.output_qubits}, at most {error:.3f} from exact")
