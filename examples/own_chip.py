"""Compile a layer that is too wide for a ring of eight qubits, and join its tiles again."""

import cirq
import networkx as nx
import numpy as np

import qrbm_compile as qrbm

ring = qrbm.Target.from_graph(nx.cycle_graph(cirq.LineQubit.range(8)), name="ring")
rng = np.random.default_rng(0)
layer = qrbm.RotationLayer(rng.normal(0, 0.4, (12, 2)), rng.normal(size=2))

program = qrbm.compile(layer, target=ring)
print(program.report())

x = rng.random((1, 12))
result = qrbm.run(program, x, backend="simulator", shots=4000, seed=0)
print()
for exact, measured, error in np.vstack(
    [layer.probabilities(x), result.probabilities, result.stderr]
).T:
    print(f"exact {exact:.3f}, measured {measured:.3f} ± {error:.3f}")
