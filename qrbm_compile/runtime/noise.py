"""Writing a noise model into a circuit, once, before its symbols get values."""

import copy
import dataclasses

import cirq
from cirq.devices import InsertionNoiseModel, NoiseModelFromNoiseProperties


def with_noise(circuit: cirq.Circuit, model: cirq.NoiseModel | None) -> cirq.Circuit:
    """`circuit.with_noise(model)`, without scanning the whole chip's entries for every gate."""
    if model is None:
        return circuit
    if isinstance(model, NoiseModelFromNoiseProperties):
        qubits = circuit.all_qubits()
        model = copy.copy(model)
        model.noise_models = [_restricted(part, qubits) for part in model.noise_models]
    return circuit.with_noise(model)


def _restricted(model: cirq.NoiseModel, qubits: frozenset[cirq.Qid]) -> cirq.NoiseModel:
    if not isinstance(model, InsertionNoiseModel):
        return model
    in_use = {key: op for key, op in model.ops_added.items() if qubits.issuperset(key.qubits)}
    return dataclasses.replace(model, ops_added=in_use)
