"""`qrbm sample`: draw from a QRBM or a Boltzmann machine through its circuit."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.backend import BackendOptions
from qrbm_compile.cli.console import print_json, stdout, warnings_as_notes
from qrbm_compile.cli.generative import SHOWN_ROWS, save_rows
from qrbm_compile.cli.run import check_result_path
from qrbm_compile.cli.run_report import price_in_words
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.words import counted

if TYPE_CHECKING:
    from qrbm_compile.runtime import Samples


def sample(
    *,
    model_file: options.ModelArgument,
    where: BackendOptions,
    target: options.TargetOption = None,
    shots: Annotated[int, Option(min=1, help="The number of samples.")] = options.DEFAULT_SHOTS,
    budget: Annotated[
        float | None, Option(min=0, help="The most to spend, in the unit of the target's price.")
    ] = None,
    tolerance: options.ToleranceOption = None,
    clamp: Annotated[
        list[str] | None,
        Option(
            metavar="UNIT=BIT",
            help="Fix visible units, counted from 0, as in 0=1,3=0, and sample the others.",
        ),
    ] = None,
    chip: options.ChipOptions,
    seed: options.SeedOption = 0,
    output: options.ResultOption = None,
    plot: options.PlotOption = None,
    data: Annotated[
        Path | None,
        Option(help="Rows to show in --plot. Default: the model's exact samples."),
    ] = None,
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Sample the QRBM or Boltzmann machine in MODEL, and compare with its exact distribution.

    A Boltzmann machine's default --tolerance is auto on qvm and on devices, and 0 on the simulator.
    """
    from qrbm_compile.runtime.sampling import as_samples, checked_shots, inputs_of

    where.check(target)
    model = qrbm.load(model_file)
    machine = model.as_machine()
    X, shots = inputs_of(machine), checked_shots(machine, shots)
    check_result_path(output, overwrite, model_file)
    clamped = _clamped(clamp or [])
    if isinstance(machine, qrbm.BoltzmannMachine):
        machine = machine.clamp(clamped) if clamped else machine
        tolerance = "auto" if tolerance is None and where.is_noisy else tolerance
    elif clamped or tolerance:
        raise QRBMError("--clamp and --tolerance are for Boltzmann machines, and this is a QRBM.")
    shown = _rows_to_show(model, data, plot, overwrite)
    compiling = vars(chip) | {"tolerance": tolerance or 0.0}
    if where.is_exact:  # No circuit is needed, so none is too large.
        samples = qrbm.sample(machine, "exact", shots, seed)
    else:
        outcome = where.run(
            machine,
            X,
            target=target,
            compiling=compiling,
            as_json=as_json,
            shots=shots,
            seed=seed,
            budget=budget,
            mitigation=None if X is None else "none",
        )
        samples = as_samples(machine, outcome, shots)
    samples = _completed(samples, clamped)
    if output:
        samples.save(output, overwrite=overwrite)
    if plot:
        if not shown:
            exact = qrbm.sample(machine, "exact", len(samples.visible), seed ^ 1)
            shown = {"Exact samples": _completed(exact, clamped).visible}
        save_rows(shown | {_heading(samples): samples.visible}, plot, overwrite)
    if as_json:
        print_json({**samples.figures(), "shots": len(samples.visible), **samples.provenance})
    else:
        _print_text(samples)


def _rows_to_show(
    model: "qrbm.Model", data: Path | None, plot: Path | None, overwrite: bool
) -> dict[str, Any]:
    """Check the picture's path and read its data now, and not after the shots are spent."""
    if plot:
        from qrbm_compile.output.figures import check_picture_path

        check_picture_path(plot, overwrite=overwrite)
    if data is None:
        return {}
    if plot is None:
        raise QRBMError("--data is shown beside the samples, so it needs --plot FILE.")
    with warnings_as_notes():
        return {"Data": qrbm.read_data_for(model, data).inputs_for(model, allow_clipping=True)}


def _clamped(texts: list[str]) -> dict[int, int]:
    bits: dict[int, int] = {}
    for item in re.findall(r"[^,;\s]+", re.sub(r"\s*=\s*", "=", " ".join(texts))):
        if not (found := re.fullmatch(r"v?(\d{1,9})=([01])", item, re.IGNORECASE)):
            raise QRBMError(f"--clamp takes a visible unit and its bit, as in 3=0, not {item!r}.")
        if bits.setdefault(int(found[1]), int(found[2])) != int(found[2]):
            raise QRBMError(f"--clamp sets the unit {found[1]} to both 0 and 1.")
    return dict(sorted(bits.items()))


def _completed(samples: "Samples", clamped: dict[int, int]) -> "Samples":
    """With the clamped bits back in their places, so that rows have the model's width."""
    import numpy as np

    if not clamped:
        return samples
    places = [unit - earlier for earlier, unit in enumerate(clamped)]
    visible = np.insert(samples.visible, places, list(clamped.values()), axis=1)
    provenance = {**samples.provenance, "clamped": {f"v{i}": bit for i, bit in clamped.items()}}
    return replace(samples, visible=visible, provenance=provenance)


def _heading(samples: "Samples") -> str:
    origin = samples.provenance
    chip = f" for {origin['target']}" if origin["target"] else ""
    return f"{counted(len(samples.visible), 'sample')} on {origin['backend']}{chip}"


def _print_text(samples: "Samples") -> None:
    figures = samples.figures()
    lines = [
        f"Drew {_heading(samples)}.",
        *price_in_words(dict(samples.provenance)),
        f"{'':<26}measured  shot-noise floor",
        f"Total variation distance  {samples.distance:8.4f}  {samples.distance_floor:16.4f}",
        f"Mean error of moments     {samples.moment_error:8.4f}  {samples.moment_floor:16.4f}",
    ]
    if "covariance_error" in figures:
        error, floor = samples.covariance_error, samples.covariance_floor
        lines.append(
            f"Covariance error          {error:8.4f}  {floor:16.4f}  (independent units: 1)"
        )
    if samples.bound:
        lines.append(f"The tolerance accounts for at most {samples.bound:.4f} of the distance.")
    order = ", visible then hidden" * bool(samples.hidden.size)
    lines.append(f"The first samples{order} (-o or --json gives all):")
    for v, h in zip(samples.visible[:SHOWN_ROWS], samples.hidden[:SHOWN_ROWS], strict=True):
        lines.append(f"  {''.join(map(str, v))} {''.join(map(str, h))}".rstrip())
    stdout.out("\n".join(lines))
