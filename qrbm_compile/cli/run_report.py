"""What `qrbm run` prints: the figures of one run, or a line for each of several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import qrbm_compile as qrbm
from qrbm_compile.cli.console import print_scores, stdout
from qrbm_compile.support.blocks import Table, as_text
from qrbm_compile.support.words import counted

if TYPE_CHECKING:
    from qrbm_compile.ir.arrays import Floats, Indices

Fields = dict[str, Any]

_SHARED = "backend", "joint", "seed", "versions", "exact_accuracy", "rows_in_data"
_OWN = "target", "shots", "mitigation", "mean_error", "mean_error_stderr", "agreement"
_SCORES = "accuracy", "accuracy_stderr", "balanced_accuracy"


def summary(
    model: "qrbm.Model", X: "Floats", labels: "Indices | None", result: "qrbm.Result"
) -> Fields:
    from qrbm_compile.model import Scores

    exact = model.network.as_network().probabilities(X)
    predictions, exact_predictions = model.winners(result.probabilities), model.winners(exact)
    errors = abs(result.probabilities - exact).mean(axis=1)
    fields = {
        "predictions": predictions,
        "classes": model.classes,
        "probabilities": result.probabilities,
        "stderr": result.stderr,
        "raw": result.raw,
        "mean_error": errors.mean(),
        "mean_error_stderr": errors.std() / len(X) ** 0.5,
        "agreement": (predictions == exact_predictions).mean(),
        "shots": result.shots,
        "mitigation": result.mitigation,
        **result.provenance,
        "joint": result.joint,  # A result of release 0.1.0 does not list it.
    }
    if labels is not None and (labels >= 0).any():
        scores, exact_scores = (
            Scores.of(labels, outputs.argmax(axis=1), model.sizes[-1])
            for outputs in (result.probabilities, exact)
        )
        fields |= scores.to_dict() | {"exact_accuracy": exact_scores.accuracy}
        fields["accuracy_stderr"] = (scores.accuracy * (1 - scores.accuracy) / scores.rows) ** 0.5
        fields |= {"labelled_rows": scores.rows, "strangers": scores.strangers}
    return fields


def print_summary(fields: Fields) -> None:
    count, total, shots = len(fields["row_numbers"]), fields["rows_in_data"], fields["shots"]
    rows = f"{count:,} of " * (count < total) + counted(total, "row")
    if shots:
        lines = [
            f"Ran {rows} on {fields['backend']} for {fields['target']}: {shots:,} shots per "
            f"circuit, joint={fields['joint']}, mitigation {fields['mitigation']}.",
            f"Outputs are {fields['mean_error']:.4f} from exact on average, with standard errors "
            f"of {fields['stderr'].mean():.4f}. {fields['agreement']:.1%} of predictions agree.",
        ]
    else:
        lines = [f"Evaluated {rows} exactly."]
    if "accuracy" in fields:
        exactly = f" (exact: {fields['exact_accuracy']:.1%})" if shots else ""
        lines.append(f"Accuracy: {fields['accuracy']:.1%}{exactly}")
        if unlabelled := count - fields["labelled_rows"]:
            lines.append(f"Without a label, and not counted: {counted(unlabelled, 'row')}.")
        if strangers := fields["strangers"]:
            lines.append(f"{strangers:,} rows have a label that is no class, and count as wrong.")
    else:
        lines.append(f"{'row':>7}  {'output':<15} prediction")
        columns = (fields[key] for key in ("row_numbers", "predictions", "probabilities", "stderr"))
        for row, name, outputs, errors in zip(*columns, strict=True):
            error = f" ± {errors[outputs.argmax()]:.3f}" if shots else ""
            lines.append(f"{row:>7}  {outputs.max():.3f}{error:<10} {name}")
    stdout.out("\n".join(lines))
    if "confusion" in fields:
        print_scores(fields, fields["classes"])


def comparison(runs: Sequence[tuple["qrbm.Program", Fields]]) -> Fields:
    """From each run's program and summary. Totals include the shots of mitigation."""
    first, lines = runs[0][1], []
    rows = len(first["row_numbers"])
    for program, fields in runs:
        cost = qrbm.plan(program, rows, fields["shots"], mitigation=fields["mitigation"])
        line = {name: fields[name] for name in (*_OWN, *_SCORES) if name in fields}
        lines.append(line | {"total_shots": cost.shots, "processor_seconds": cost.seconds})
    return {name: first[name] for name in _SHARED if name in first} | {"rows": rows, "runs": lines}


def print_comparison(fields: Fields) -> None:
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
