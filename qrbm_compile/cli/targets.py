"""`qrbm targets`: list the built-in targets, or describe one."""

from typing import Annotated, Any

from typer import Argument

import qrbm_compile as qrbm
from qrbm_compile.cli.console import print_json, stdout
from qrbm_compile.cli.options import JsonOption
from qrbm_compile.support.blocks import Table, as_text


def targets(
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]",
            help="A built-in target, a snapshot of IBM's like fake_fez, or a TOML file.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the built-in targets, or describe one."""
    from qrbm_compile.target import builtin_names, load_target

    if name is not None:
        target = load_target(name)
        if as_json:
            print_json(_summary(target) | _parts(target))
        else:
            _describe(target)
        return
    summaries = [_summary(load_target(name)) for name in builtin_names()]
    if as_json:
        print_json({"targets": summaries})
    else:
        columns = "name", "qubits", "couplers", "gate", "noise", "price", "description"
        _print_table(columns, [[str(row[column]) for column in columns] for row in summaries])
        stdout.print("IBM's snapshots are targets too, by names like fake_fez.")


def _summary(target: "qrbm.Target") -> dict[str, Any]:
    return {
        "name": target.name,
        "description": target.description,
        "qubits": len(target.qubits),
        "couplers": len(target.couplers),
        "gate": target.gate,
        "noise": "none" if target.ideal else "modelled" if target.calibrated else "unknown",
        "price": target.price.unit,
    }


def _parts(target: "qrbm.Target") -> dict[str, Any]:
    """Every qubit, coupler and figure. JSON has no infinity, so an endless time is null."""
    import numpy as np

    from qrbm_compile.target.file_terms import price_table

    figures = dict(vars(target.calibration))
    assumed = figures.pop("assumed")
    finite = {name: np.where(np.isinf(figure), None, figure) for name, figure in figures.items()}
    return {
        "qubit_names": [str(qubit) for qubit in target.qubits],
        "coupler_qubits": target.couplers,
        "calibration": finite,
        "assumed": assumed,
        "price_terms": price_table(target.price),
        "limits": vars(target.limits),
    }


def _describe(target: "qrbm.Target") -> None:
    import networkx as nx

    figures = target.calibration
    pieces = nx.number_connected_components(target.graph)
    stdout.print(f"{target.name}: {target.description}".removesuffix(": "))
    stdout.print(
        f"{len(target.qubits):,} qubits from {target.qubits[0]} to {target.qubits[-1]}, "
        f"{len(target.couplers):,} couplers{f', in {pieces} pieces' if pieces > 1 else ''}"
    )
    stdout.print(
        f"Durations: PhasedXZ {figures.one_qubit_ns:g} ns, {target.gate} "
        f"{figures.two_qubit_ns:g} ns, readout {figures.readout_ns:g} ns"
    )
    stdout.print(f"Price: {_price_in_words(target)}")
    limits = (f"{name} {limit:,}" for name, limit in vars(target.limits).items() if limit)
    stdout.print(f"Limits for a job: {'; '.join(limits)}")
    if not target.calibrated:
        stdout.print("No error rates: estimates use typical ones, and there is no noise model.")
    elif not target.ideal:
        _print_table(("figure", "median", "worst", "where"), _error_rows(target))
        if figures.assumed:
            stdout.print(f"Not given, so typical figures stand in: {', '.join(figures.assumed)}")


def _price_in_words(target: "qrbm.Target") -> str:
    from qrbm_compile.target.price import GooglePrice, IBMPrice, Price

    price = target.price
    if price == Price():
        return "none is given, so shots are counted"
    job = f"{price.per_job:g} {price.unit} for each job"
    if isinstance(price, GooglePrice):
        return f"{job}, and Google's estimate for its rows and shots"
    if isinstance(price, IBMPrice):
        return f"{job}, and {1e6 * price.per_shot:,.0f} µs plus the circuit's time for each shot"
    return f"{job}, and {price.per_shot:g} {price.unit} for each shot"


def _error_rows(target: "qrbm.Target") -> list[list[str]]:
    import numpy as np

    figures, qubits = target.calibration, [str(qubit) for qubit in target.qubits]
    couplers = [f"{a}-{b}" for a, b in target.coupled_qubits]
    rows = []
    for title, values, places, find_worst, style in (
        (f"{target.gate} error", figures.coupler_error, couplers, np.argmax, "{:.2%}"),
        ("one-qubit error", figures.gate_error, qubits, np.argmax, "{:.3%}"),
        ("0 read as 1", figures.readout_error[:, 0], qubits, np.argmax, "{:.2%}"),
        ("1 read as 0", figures.readout_error[:, 1], qubits, np.argmax, "{:.2%}"),
        ("T1", figures.t1_ns / 1000, qubits, np.argmin, "{:.1f} µs"),
    ):
        if places:
            worst = find_worst(values)
            where = places[worst] if values.min() < values.max() else "all alike"
            rows.append([title, *map(style.format, (np.median(values), values[worst])), where])
    return rows


def _print_table(header: tuple[str, ...], rows: list[list[str]]) -> None:
    stdout.out(as_text([Table(header, rows, "<" * len(header))]))
