"""Measure a rotation layer's gradients on a Cirq sampler, and check them against the closed form.

An output is a sinusoid in each weight, so its derivative is exactly (P(w + π/2) − P(w − π/2)) / 2.
Each unit depends only on its own weights, so one pair of runs serves a weight of every unit.
"""

import cirq
import numpy as np

import qrbm_compile as qrbm

SHOTS = 20_000
rng = np.random.default_rng(0)
x, weights, bias = rng.random(3), rng.normal(size=(3, 2)), rng.normal(size=2)
program = qrbm.compile(qrbm.RotationLayer(weights, bias), "willow_pink", joint=False)
sampler = cirq.Simulator(seed=0)

# P_j = (1 + Im F_j) / 2, where F_j = e^(i·bias_j) · Π_i factors_ij.
turned = x[:, None] * np.exp(1j * weights)
factors = 1 - x[:, None] + turned
exact = (np.exp(1j * bias) * factors.prod(axis=0) * 1j * turned / factors).imag / 2

for i, shift in enumerate(np.pi / 2 * np.eye(len(x))[:, :, None]):
    ahead, behind = (
        qrbm.run(program.rebind(qrbm.RotationLayer(shifted, bias)), x, sampler, SHOTS)
        for shifted in (weights + shift, weights - shift)
    )
    measured = (ahead.probabilities - behind.probabilities)[0] / 2
    errors = np.hypot(ahead.stderr, behind.stderr)[0] / 2
    for j, (slope, error) in enumerate(zip(measured, errors, strict=True)):
        print(f"dP{j}/dw{i}{j}: measured {slope:+.3f} ± {error:.3f}, exactly {exact[i, j]:+.3f}")
    np.testing.assert_array_less(abs(measured - exact[i]), 4 * errors)
