"""The target file: a chip written in TOML. Every fault is reported with its key."""

import itertools
import json
import math
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cirq
import cirq_google
import networkx as nx

from qrbm_compile.errors import QRBMError, prefixed
from qrbm_compile.support.files import PathLike, atomic
from qrbm_compile.target import file_terms
from qrbm_compile.target.calibration import (
    MAX_ERROR,
    MIN_COHERENCE_NS,
    TYPICAL,
    TYPICAL_COUPLER,
    TYPICAL_DURATIONS,
    TYPICAL_QUBIT,
    Calibration,
)
from qrbm_compile.target.google import read_processor
from qrbm_compile.target.hardware import Hardware, check_size
from qrbm_compile.target.native_gates import gate_name
from qrbm_compile.target.spelling import as_coupler, as_qubit, choose

FORMAT_VERSION = 2
MAX_FILE_BYTES = 20_000_000

Table = dict[str, Any]

_CHIP_KEYS = "qubits", "couplers", "calibration", "qubit", "coupler"
_HEAD_KEYS = "version", "name", "description", "processor", "gate"
_KEYS = *_HEAD_KEYS, *_CHIP_KEYS, "exclude", "price", "limits"


def read_file(path: PathLike, *, gate: str | None = None) -> Hardware:
    """Read and check a target file."""
    path = Path(path)
    with prefixed(path):
        table = _parse(path)
        with prefixed("version"):
            _check_version(table.get("version", table.get("Version", FORMAT_VERSION)))
        table = _with_keys(table, _KEYS)
        with prefixed("gate"):
            gate = gate or table.get("gate")
            gate = None if gate is None else gate_name(gate)
        target = _processor(table, gate) if "processor" in table else _chip(table, gate or "cz")
        target = replace(
            target,
            name=_entry(table, "name", str, "text") or path.stem,
            description=_entry(table, "description", str, "text"),
        )
        if "processor" not in table:
            target = replace(target, calibration=_calibration(table, target))
        if "price" in table:
            with prefixed("price"):
                price = file_terms.read_price(_inner(table["price"], file_terms.PRICE_KEYS))
            target = replace(target, price=price)
        with prefixed("limits"):
            limits = _inner(table.get("limits", {}), file_terms.LIMIT_KEYS)
            target = replace(target, limits=file_terms.read_limits(limits, target.price))
        excluded = _entry(table, "exclude", list, "a list of qubits and couplers")
        with prefixed("exclude"):
            return target.without(excluded)


def write_file(chip: Hardware, path: PathLike, *, overwrite: bool) -> None:
    """Write a target file. Figures that are merely typical are left out, and so stay marked."""
    head = _toml(version=FORMAT_VERSION, name=chip.name, description=chip.description)
    with atomic(path, overwrite=overwrite) as draft:
        draft.write_text("".join([head, _toml(gate=chip.gate), *_body(chip)]), encoding="utf-8")
        try:
            read_file(draft)
        except QRBMError as error:
            cause = str(error).removeprefix(f"{draft}: ")
            raise QRBMError(f"A target file cannot hold {chip.name}: {cause}") from None


def _body(chip: Hardware) -> Iterator[str]:
    qubits, couplers = _part_names(chip)
    if chip.processor:
        whole = _part_names(read_processor(chip.processor, gate=chip.gate))
        excluded = sorted({*whole[0], *whole[1]} - {*qubits, *couplers})
        yield _toml(processor=chip.processor, exclude=excluded)
    else:
        yield _toml(qubits=qubits, couplers=couplers)
    yield "\n[price]\n" + _toml(**file_terms.price_table(chip.price))
    yield "\n[limits]\n" + _toml(**file_terms.limits_table(chip.limits))
    if chip.processor:
        return
    given = {k: v for k, v in vars(chip.calibration).items() if k not in chip.calibration.assumed}
    yield "\n[calibration]\n" + _toml(**{k: given[k] for k in TYPICAL_DURATIONS if k in given})
    for kind, parts, known in (
        ("qubit", qubits, TYPICAL_QUBIT),
        ("coupler", couplers, TYPICAL_COUPLER),
    ):
        for index, part in enumerate(parts):
            if figures := {key: given[key][index].tolist() for key in known if key in given}:
                yield f'\n[{kind}."{part}"]\n' + _toml(**figures)


def _part_names(chip: Hardware) -> tuple[list[str], list[str]]:
    qubits = [str(qubit).removeprefix("q(").removesuffix(")") for qubit in chip.qubits]
    return qubits, [f"{qubits[a]}-{qubits[b]}" for a, b in chip.couplers]


def _toml(**entries: object) -> str:
    """Numbers, text and lists of them read the same in JSON and TOML, except for inf and DEL."""
    lines = (
        f"{key} = {'inf' if entry == math.inf else json.dumps(entry, ensure_ascii=False)}\n"
        for key, entry in entries.items()
    )
    return "".join(lines).replace("\x7f", "\\u007f")


def _parse(path: Path) -> Table:
    if not path.is_file():
        raise QRBMError("There is no such target file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise QRBMError(f"A target file has at most {MAX_FILE_BYTES:,} bytes.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise QRBMError("A target file is TOML text, saved as UTF-8. This one is not.") from None
    except (ValueError, RecursionError) as error:
        raise QRBMError(f"This is not valid TOML: {error}.") from None


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise QRBMError(f"Expected {FORMAT_VERSION}, not {version!r}.")
    if version > FORMAT_VERSION:
        raise QRBMError(f"Format {version} is newer than this release. Upgrade qrbm-compile.")


def _with_keys(table: object, known: Collection[str]) -> Table:
    """The table under the standard spellings of its keys."""
    if not isinstance(table, dict):
        raise QRBMError(f"Expected a table, not {table!r}.")
    respelled = {}
    for typed, entry in table.items():
        if (key := choose(typed, known, "key")) in respelled:
            raise QRBMError(f"The key {key!r} is given twice.")
        respelled[key] = entry
    return respelled


def _entry(table: Table, key: str, kind: type, expected: str) -> Any:
    entry = table.get(key, kind())
    if not isinstance(entry, kind):
        raise QRBMError(f"{key}: Expected {expected}, not {entry!r}.")
    return entry


def _processor(table: Table, gate: str | None) -> Hardware:
    for key in _CHIP_KEYS:
        if key in table:
            raise QRBMError(f"{key}: A file that names a processor takes this from the processor.")
    with prefixed("processor"):
        known = cirq_google.engine.list_virtual_processors()
        processor = choose(table["processor"], known, "processor")
    with prefixed("gate"):
        return read_processor(processor, gate=gate)


def _chip(table: Table, gate: str) -> Hardware:
    with prefixed("qubits"):
        qubits = _qubits(table["qubits"]) if "qubits" in table else []
    with prefixed("couplers"):
        graph = nx.empty_graph(qubits)
        graph.add_edges_from(_couplers(table.get("couplers"), qubits))
        if qubits and len(graph) > len(qubits):
            raise QRBMError(f"{min(graph.nodes - qubits)} is not among the qubits.")
        return Hardware.from_graph(graph, gate)


def _qubits(entry: object) -> list[cirq.Qid]:
    if type(entry) is int:
        check_size(entry, 0)
        return list(cirq.LineQubit.range(entry))
    if not isinstance(entry, list):
        raise QRBMError(f"Expected a count or a list of qubits, not {entry!r}.")
    check_size(len(entry), 0)
    qubits = sorted(map(as_qubit, entry))
    for qubit, following in itertools.pairwise(qubits):
        if qubit == following:
            raise QRBMError(f"{qubit} is listed twice.")
    return qubits


def _couplers(entry: object, qubits: list[cirq.Qid]) -> list[tuple[cirq.Qid, cirq.Qid]]:
    if isinstance(entry, list):
        return [as_coupler(coupler) for coupler in entry]
    if not isinstance(entry, str):
        found = "it is missing" if entry is None else f"it is {entry!r}"
        raise QRBMError(f'Expected a list of pairs of qubits, "adjacent" or "all", but {found}.')
    rule = choose(entry, ["adjacent", "all"], "rule")
    if not qubits:
        raise QRBMError(f"{entry!r} needs the key 'qubits'.")
    if rule == "all":
        check_size(len(qubits), math.comb(len(qubits), 2))
        return list(itertools.combinations(qubits, 2))
    present = set(qubits)
    return [(a, b) for a in qubits for b in a.neighbors() & present]  # type: ignore[attr-defined]


def _calibration(table: Table, target: Hardware) -> Calibration:
    with prefixed("calibration"):
        figures = _figures(table.get("calibration", {}), TYPICAL)
    calibration = target.with_figures(figures).calibration
    given = set(figures)
    for kind, locate, known in (
        ("qubit", target.qubit_index, TYPICAL_QUBIT),
        ("coupler", target.coupler_index, TYPICAL_COUPLER),
    ):
        seen = set()
        expected = f"a table of figures for each {kind} (is this '{kind}s'?)"
        for part, own in _entry(table, kind, dict, expected).items():
            with prefixed(f'{kind}."{part}"'):
                if (index := locate(part)) in seen:
                    raise QRBMError(f"This {kind} is given twice.")
                seen.add(index)
                for name, figure in _figures(own, known).items():
                    getattr(calibration, name)[index] = figure
                    given.add(name)
    return replace(calibration, assumed=tuple(name for name in TYPICAL if name not in given))


def _inner(table: object, known: Collection[str]) -> Table:
    """Like `_with_keys`, for a [table] under which a key of the whole file may have slipped."""
    if isinstance(table, dict) and (strays := sorted(table.keys() & _KEYS)):
        raise QRBMError(f"The key {strays[0]!r} belongs above the file's first [table].")
    return _with_keys(table, known)


def _figures(table: object, known: Collection[str]) -> Table:
    figures = _inner(table, known)
    for name, figure in figures.items():
        is_pair = name == "readout_error" and isinstance(figure, list) and len(figure) == 2
        with prefixed(name):
            for number in figure if is_pair else [figure]:
                _check_figure(name, number)
    return figures


def _check_figure(name: str, number: Any) -> None:
    if name.endswith("_error"):
        low, high, expected = 0.0, MAX_ERROR, "a probability from 0 to 0.5 (1% is 0.01)"
    elif name in ("t1_ns", "tphi_ns"):
        low, high = MIN_COHERENCE_NS, math.inf
        expected = "at least 1000 nanoseconds (70 µs is 70_000), or inf"
    elif name.endswith("_ns"):
        low, high, expected = 1, 1e9, "a duration from 1 to 1e9 nanoseconds"
    else:
        low, high, expected = -math.pi, math.pi, "an angle from -π to π"
    if type(number) not in (int, float) or not low <= number <= high:
        raise QRBMError(f"Expected {expected}, not {number!r}.")
