"""Reading an exported folder with the libraries that own its formats, and its manifest alone."""

import json

import cirq
import cirq_google
import numpy as np
from cirq.contrib.qasm_import import circuit_from_qasm
from cirq_google.api import v2


def read_manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def read_circuit(path):
    if path.suffix == ".json":
        return cirq.read_json(path)
    if path.suffix == ".pb":
        message = v2.program_pb2.Program.FromString(path.read_bytes())
        return cirq_google.CIRCUIT_SERIALIZER.deserialize(message)
    operations = list(circuit_from_qasm(path.read_text()).all_operations())
    bits = {
        cirq.measurement_key_name(op): op.qubits for op in filter(cirq.is_measurement, operations)
    }
    measurement = cirq.measure([bits[f"units_{bit}"][0] for bit in range(len(bits))], key="units")
    gates = cirq.Circuit(op for op in operations if not cirq.is_measurement(op))
    return gates + cirq.Circuit(measurement)


def read_sweep(path):
    if path.suffix == ".json":
        return cirq.read_json(path)
    (sweep,) = v2.run_context_pb2.RunContext.FromString(path.read_bytes()).parameter_sweeps
    return v2.sweep_from_proto(sweep.sweep)


def ready_circuits(folder, x=None):
    """(tile's entry, row, circuit). A folder without rows is filled in for the inputs `x`."""
    manifest = read_manifest(folder)
    tiles = {(tile["template"], tile["tile"]): tile for tile in manifest["tiles"]}
    templates = {template["template"]: template for template in manifest["templates"]}
    for entry in manifest["files"]:
        path, name = folder / entry["file"], entry["template"]
        if entry["content"] == "circuit":
            yield tiles[name, entry["tile"]], entry["row"], read_circuit(path)
        elif entry["content"] == "template":
            symbolic = read_circuit(path)
        elif entry["content"] == "sweep":
            for point, values in zip(range(*entry["points"]), read_sweep(path), strict=True):
                tile, row = divmod(point, manifest["rows"])
                yield tiles[name, tile], row, cirq.resolve_parameters(symbolic, values)
        else:
            for line in map(json.loads, path.read_text().splitlines()):
                tile = tiles[name, line["tile"]]
                own = x[tile["input_list"]] if "input_list" in tile else x[slice(*tile["inputs"])]
                values = _filled(templates[name], line, own)
                yield tile, 0, cirq.resolve_parameters(symbolic, values)


def _filled(template, line, x):
    values = dict(zip(template["symbols"], line["values"], strict=True))
    for gate, offset, gain in zip(
        template["input_gates"], line["offset"], line["gain"], strict=True
    ):
        assert all(values[symbol] is None for symbol in gate["symbols"])
        t = offset + gain * np.arcsin(np.sqrt(x[gate["input"]]))
        numbers = [t]
        if "cos" in gate:
            real, imaginary = np.cos(t / 2) * np.array(gate["cos"]) + np.sin(t / 2) * np.array(
                gate["sin"]
            )
            found = cirq.PhasedXZGate.from_matrix(real + 1j * imaginary)
            numbers = found.x_exponent, found.z_exponent, found.axis_phase_exponent
        values.update(zip(gate["symbols"], numbers, strict=True))
    return values
