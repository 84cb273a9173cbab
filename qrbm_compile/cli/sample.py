"""`qrbm sample`: draw from a Boltzmann machine through its circuit."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

import qrbm_compile as qrbm
from qrbm_compile.cli import options
from qrbm_compile.cli.backend import BackendOptions
from qrbm_compile.cli.console import print_json, stdout
from qrbm_compile.cli.run import check_result_path
from qrbm_compile.errors import QRBMError

if TYPE_CHECKING:
    from qrbm_compile.runtime import Samples

SHOWN_SAMPLES = 5


def sample(
    *,
    model_file: options.ModelArgument,
    where: BackendOptions,
    target: options.TargetOption = None,
    shots: Annotated[int, Option(min=1, help="The number of samples.")] = options.DEFAULT_SHOTS,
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
    overwrite: options.OverwriteOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Sample the Boltzmann machine in MODEL, and compare with its exact distribution.

    The default --tolerance is auto on qvm and on devices, and 0 on the simulator.
    """
    where.check(target)
    machine = qrbm.load(model_file).network.as_machine()
    check_result_path(output, overwrite, model_file)
    clamped = _clamped(clamp or [])
    machine = machine.clamp(clamped) if clamped else machine
    if tolerance is None:
        tolerance = "auto" if where.is_noisy else 0.0
    compiling = vars(chip) | {"tolerance": tolerance}
    if where.is_exact:  # No circuit is needed, so none is too large.
        samples = qrbm.sample(machine, "exact", shots, seed)
    else:
        samples = where.run(
            machine,
            None,
            target=target,
            compiling=compiling,
            as_json=as_json,
            shots=shots,
            seed=seed,
        )
    if clamped:
        samples = _completed(samples, clamped)
    if output:
        samples.save(output, overwrite=overwrite)
    if as_json:
        print_json({**samples.figures(), "shots": shots, **samples.provenance})
    else:
        _print_text(samples)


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

    places = [unit - earlier for earlier, unit in enumerate(clamped)]
    visible = np.insert(samples.visible, places, list(clamped.values()), axis=1)
    provenance = {**samples.provenance, "clamped": {f"v{i}": bit for i, bit in clamped.items()}}
    return replace(samples, visible=visible, provenance=provenance)


def _print_text(samples: "Samples") -> None:
    shots, origin = len(samples.visible), samples.provenance
    chip = f" for {origin['target']}" if origin["target"] else ""
    lines = [
        f"Drew {shots:,} samples on {origin['backend']}{chip}.",
        f"{'':<26}measured  shot-noise floor",
        f"Total variation distance  {samples.distance:8.4f}  {samples.distance_floor:16.4f}",
        f"Mean error of moments     {samples.moment_error:8.4f}  {samples.moment_floor:16.4f}",
    ]
    if samples.bound:
        lines.append(f"The tolerance accounts for at most {samples.bound:.4f} of the distance.")
    lines.append("The first samples, visible then hidden (-o or --json gives all):")
    for v, h in zip(samples.visible[:SHOWN_SAMPLES], samples.hidden[:SHOWN_SAMPLES], strict=True):
        lines.append(f"  {''.join(map(str, v))} {''.join(map(str, h))}")
    stdout.out("\n".join(lines))
