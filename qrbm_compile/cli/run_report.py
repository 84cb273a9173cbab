"""What `qrbm run` prints: the figures of one run, or a line for each of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import qrbm_compile as qrbm
from qrbm_compile.cli.console import interval_text, print_scores, stdout
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.blocks import Table, as_text
from qrbm_compile.support.words import counted, listing, priced

if TYPE_CHECKING:
    from qrbm_compile.data.dataset import Dataset
    from qrbm_compile.ir.arrays import Floats, Indices, Mask

Fields = dict[str, Any]

_SHARED = "backend", "joint", "versions", "exact_accuracy", "rows_in_data", "unusable_rows"
_OWN = "target", "mitigation", "mean_error", "mean_error_stderr", "agreement", "total_shots"
_SCORES = "accuracy", "accuracy_interval", "accuracy_stderr", "balanced_accuracy", "cost", "unit"


@dataclass(frozen=True)
class ChosenRows:
    """The rows of a file that a run takes."""

    X: "Floats"
    labels: "Indices | None"
    unusable: "Mask"  # These keep their places, cost no shots and get no class.
    numbers: "Indices"  # In the file, from 1.
    total: int

    @classmethod
    def of(
        cls, dataset: "Dataset", model: "qrbm.Model", most: int | None, *, allow_clipping: bool
    ) -> "ChosenRows":
        import numpy as np

        from qrbm_compile.model import class_numbers, unusable_note

        X = dataset.inputs_for(model, allow_clipping=True)
        unusable = np.zeros(len(X), bool) if allow_clipping else dataset.unusable_for(model)
        own = np.linspace(0, len(X), min(most or len(X), len(X)), endpoint=False).astype(int)
        if unusable[own].all():
            raise QRBMError(f"{unusable_note(unusable)} To go on, pass --allow-clipping.")
        labels = class_numbers(dataset.labels, model.classes)
        return cls(X[own], None if labels is None else labels[own], unusable[own], own + 1, len(X))


def summary(model: "qrbm.Model", rows: ChosenRows, result: "qrbm.Result") -> Fields:
    from qrbm_compile.model import Scores

    run = ~rows.unusable
    measured = result.probabilities[run]
    exact = model.network.as_network().probabilities(rows.X[run])
    errors = abs(measured - exact).mean(axis=1)

    def with_nulls(array: Any) -> Any:
        array = array.astype(object)
        array[rows.unusable] = None
        return array

    fields = {
        "predictions": with_nulls(model.winners(result.probabilities)).tolist(),
        "classes": model.classes,
        "probabilities": with_nulls(result.probabilities),
        "stderr": with_nulls(result.stderr),
        "raw": with_nulls(result.raw),
        "clear": result.clear & run,
        "mean_error": errors.mean(),
        "mean_error_stderr": errors.std() / len(errors) ** 0.5,
        "mean_stderr": result.stderr[run].mean(),
        "agreement": (measured.argmax(axis=1) == exact.argmax(axis=1)).mean(),
        "shots": result.shots,
        "mean_shots": result.layers[-1].shots[run].mean(),
        "mitigation": result.mitigation,
        **result.provenance,
        "joint": result.joint,  # Results of earlier releases do not list these two.
        "cost": result.cost,
        "row_numbers": rows.numbers,
        "rows_in_data": rows.total,
        "unusable_rows": rows.numbers[rows.unusable],
    }
    if rows.labels is not None and (rows.labels[run] >= 0).any():
        scores, exact_scores = (
            Scores.of(rows.labels[run], outputs.argmax(axis=1), model.sizes[-1])
            for outputs in (measured, exact)
        )
        fields |= scores.to_dict() | {"exact_accuracy": exact_scores.accuracy}
        fields["accuracy_stderr"] = (scores.accuracy * (1 - scores.accuracy) / scores.rows) ** 0.5
        fields |= {"labelled_rows": scores.rows, "unknown_labels": scores.unknown_labels}
    return fields


def print_summary(fields: Fields) -> None:
    lines = [*how_it_ran(fields), *(_accuracy if "accuracy" in fields else _predictions)(fields)]
    stdout.out("\n".join([*lines, *unusable_rows(fields)]))
    if "confusion" in fields:
        print_scores(fields, fields["classes"])


def how_it_ran(fields: Fields) -> Iterator[str]:
    count, total = len(fields["row_numbers"]) - len(fields["unusable_rows"]), fields["rows_in_data"]
    rows = f"{count:,} of " * (count < total) + counted(total, "row")
    if not fields["shots"]:
        yield f"Evaluated {rows} exactly."
        return
    shots = f"{fields['shots']:,} shots for each output"
    if fields["mean_shots"] < fields["shots"]:
        shots = (
            f"{fields['mean_shots']:,.0f} shots for an average output and up to {fields['shots']:,}"
        )
    place = " for ".join(dict.fromkeys([fields["backend"], fields["target"]]))
    yield (
        f"Ran {rows} on {place}: {shots}, "
        f"joint={fields['joint']}, mitigation {fields['mitigation']}."
    )
    yield from price_in_words(fields)
    predictions = (
        f" {fields['agreement']:.1%} of predictions agree, and {fields['clear'].sum():,} of "
        f"{count:,} {'is' if count == 1 else 'are'} clear of the error bars."
    )
    yield (
        f"Outputs are {fields['mean_error']:.4f} from exact on average, with standard errors of "
        f"{fields['mean_stderr']:.4f}.{'' if 'codes' in fields else predictions}"
    )


def price_in_words(fields: Fields) -> Iterator[str]:
    if "unit" in fields:
        simulated = fields["backend"] in ("simulator", "qvm")
        billed = f" The provider billed {fields['usage']:g}." if fields["usage"] else ""
        price, rounds = priced(fields["cost"], fields["unit"]), counted(fields["rounds"], "round")
        subject = "On the chip, this would" if simulated else "This"
        yield f"{subject} cost {price}, in {rounds}.{billed}"


def _accuracy(fields: Fields) -> Iterator[str]:
    exactly = f" (exact: {fields['exact_accuracy']:.1%})" if fields["shots"] else ""
    rows = counted(fields["labelled_rows"], "row")
    yield f"Accuracy: {fields['accuracy']:.1%}{exactly} of {rows}, {interval_text(fields)}."
    answered = len(fields["row_numbers"]) - len(fields["unusable_rows"])
    if unlabelled := answered - fields["labelled_rows"]:
        yield f"Without a label, and not counted: {counted(unlabelled, 'row')}."
    if unknown := fields["unknown_labels"]:
        yield f"{unknown:,} rows have a label that is no class, and count as wrong."


def _predictions(fields: Fields) -> Iterator[str]:
    yield f"{'row':>7}  {'output':<15} prediction"
    names = "row_numbers", "predictions", "probabilities", "stderr", "clear"
    for row, name, outputs, errors, clear in zip(*map(fields.get, names), strict=True):
        if name is None:
            yield f"{row:>7}  {'':<15} (none)"
        else:
            error = f" ± {errors[outputs.argmax()]:.3f}" if fields["shots"] else ""
            yield f"{row:>7}  {outputs.max():.3f}{error:<10} {name}{'' if clear else ' (unclear)'}"


def unusable_rows(fields: Fields, answer: str = "class") -> Iterator[str]:
    from qrbm_compile.model.model import UNUSABLE

    if len(rows := fields["unusable_rows"]):
        yield (
            f"No {answer} for {counted(len(rows), 'row')} ({listing(rows, quote=False)}), which "
            f"the figures leave out. Each is {UNUSABLE}. --allow-clipping runs them all the same."
        )


def comparison(runs: Sequence[tuple[Fields, Fields]]) -> Fields:
    """From each run's settings and summary."""
    first, lines = runs[0][1], []
    for settings, fields in runs:
        line = settings | {name: fields[name] for name in (*_OWN, *_SCORES) if name in fields}
        lines.append(line | {"processor_seconds": line["cost"] if line["unit"] == "s" else None})
    rows = len(first["row_numbers"]) - len(first["unusable_rows"])
    shared = {name: first[name] for name in (*_SHARED, "seed") if name in first}
    return shared | {"rows": rows, "runs": lines}


def print_comparison(fields: Fields) -> None:
    runs, labelled = fields["runs"], "exact_accuracy" in fields
    varied = [name for name in ("budget", "seed") if len({run[name] for run in runs}) > 1]
    settings = "target", "shots", "mitigation", *varied
    score = "accuracy (95% interval)" if labelled else "agreement"
    rows = [
        [
            *(run[x] if isinstance(run[x], str) else f"{run[x]:,.10g}" for x in settings),
            "{:.1%} ({:.1%} to {:.1%})".format(run["accuracy"], *run["accuracy_interval"])
            if labelled
            else f"{run['agreement']:.1%}",
            f"{run['mean_error']:.4f} ± {run['mean_error_stderr']:.4f}",
            f"{run['total_shots']:,}",
            priced(run["cost"], run["unit"]),
        ]
        for run in runs
    ]
    header = *settings, score, "output error", "total shots", "price"
    exactly = f" Evaluated exactly, {fields['exact_accuracy']:.1%} are right." if labelled else ""
    stdout.out(f"Ran {counted(fields['rows'], 'row')} on {fields['backend']}.{exactly}")
    stdout.out(as_text([Table(header, rows, "<><".ljust(len(header), ">"))]))
    note = "± is a standard error over rows. Prices are by each target's own formula."
    stdout.out("\n".join([note, *unusable_rows(fields)]))
