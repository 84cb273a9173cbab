"""`qrbm run` with several targets or numbers of shots: one line of figures for each pair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qrbm_compile.cli.console import stdout
from qrbm_compile.support.words import counted

if TYPE_CHECKING:
    from qrbm_compile.program import Program

Fields = dict[str, Any]

_SHARED = "backend", "joint", "seed", "versions", "exact_accuracy", "rows_in_data"
_OWN = "target", "shots", "mitigation", "mean_error", "mean_error_stderr", "agreement"
_SCORES = "accuracy", "accuracy_stderr", "balanced_accuracy"


def comparison(runs: Sequence[tuple["Program", Fields]]) -> Fields:
    """From each run's program and summary. Totals include the shots of mitigation."""
    from qrbm_compile.runtime import plan

    first, lines = runs[0][1], []
    rows = len(first["row_numbers"])
    for program, fields in runs:
        cost = plan(program, rows, fields["shots"], mitigation=fields["mitigation"])
        line = {name: fields[name] for name in (*_OWN, *_SCORES) if name in fields}
        lines.append(line | {"total_shots": cost.shots, "processor_seconds": cost.seconds})
    return {name: first[name] for name in _SHARED if name in first} | {"rows": rows, "runs": lines}


def print_comparison(fields: Fields) -> None:
    from qrbm_compile.output.summary import Table, as_text

    labelled = "exact_accuracy" in fields
    score = "accuracy" if labelled else "agreement"
    header = "target", "shots", "mitigation", score, "output error", "total shots", "processor time"
    rows = [
        [
            run["target"],
            f"{run['shots']:,}",
            run["mitigation"],
            f"{run[score]:.1%}" + (f" ± {run['accuracy_stderr']:.1%}" if labelled else ""),
            f"{run['mean_error']:.4f} ± {run['mean_error_stderr']:.4f}",
            f"{run['total_shots']:,}",
            f"{run['processor_seconds']:,.0f} s",
        ]
        for run in fields["runs"]
    ]
    exactly = f" Evaluated exactly, {fields['exact_accuracy']:.1%} are right." if labelled else ""
    stdout.out(f"Ran {counted(fields['rows'], 'row')} on {fields['backend']}.{exactly}")
    stdout.out(as_text([Table(header, rows, "<><>>>>")]))
    stdout.out("± is a standard error over rows. Processor time is by Google's formula.")
