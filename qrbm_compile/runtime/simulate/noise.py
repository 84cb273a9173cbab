"""Writing a noise model into a circuit, once, before its symbols get values."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import cirq
from cirq.devices import InsertionNoiseModel, NoiseModelFromNoiseProperties, OpIdentifier


def with_noise(circuit: cirq.Circuit, model: cirq.NoiseModel | None) -> cirq.Circuit:
    """`circuit.with_noise(model)`, without scanning the whole chip's entries for every gate."""
    if model is None:
        return circuit
    if isinstance(model, NoiseModelFromNoiseProperties):
        model = copy.copy(model)
        model.noise_models = [
            _Indexed(part) if isinstance(part, InsertionNoiseModel) else part
            for part in model.noise_models
        ]
    return circuit.with_noise(model)


class _Indexed(cirq.NoiseModel):
    """Hands each moment to the stock model, with only the entries that could match it."""

    def __init__(self, model: InsertionNoiseModel) -> None:
        self._model = model
        self._entries = defaultdict[tuple[cirq.Qid, ...], dict[OpIdentifier, cirq.Operation]](dict)
        for key, op in model.ops_added.items():
            self._entries[key.qubits][key] = op

    def noisy_moment(self, moment: cirq.Moment, system_qubits: Sequence[cirq.Qid]) -> cirq.OP_TREE:
        entries = dict(self._entries[()])  # These hold on any qubits.
        for op in moment:
            entries.update(self._entries[op.qubits])
        model = dataclasses.replace(self._model, ops_added=entries)
        return model.noisy_moment(moment, system_qubits)
