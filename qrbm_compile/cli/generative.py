"""What the commands do differently for an unsupervised QRBM."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qrbm_compile as qrbm
from qrbm_compile.cli.console import print_json, stderr, stdout
from qrbm_compile.cli.run_report import ChosenRows, Fields, how_it_ran, summary, unusable_rows
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.words import percent

if TYPE_CHECKING:
    from qrbm_compile.ir.arrays import Floats

SHOWN_ROWS = 5
_OF_CLASSIFIERS = "predictions", "classes", "clear", "agreement"


def to_compile(model: "qrbm.Model", joint: bool | None) -> Any:
    """What `inspect` and `compile` take without rows. For a QRBM, it is the sampling circuit."""
    if model.prior is None or joint is False:
        return model.network
    stderr.out("This is the circuit that samples. --no-joint gives those that encode and decode.")
    return model.as_machine()


def check_settings(settings: list[Fields]) -> None:
    if len(settings) > 1 or settings[0]["shots"] == "auto":
        raise QRBMError("Comparisons and --shots auto are for classifiers, and this is a QRBM.")


def exact_figures(model: "qrbm.Model", X: "Floats") -> Fields:
    """How well the closed form fits these inputs."""
    return {
        "log_likelihood": model.as_machine().log_likelihood(X).mean(),
        "exact_explained_variance": _explained(X, model.network.as_network().probabilities(X)),
    }


def fit_in_words(fields: Fields) -> str:
    text = f"The mean log-likelihood of these rows is {fields['log_likelihood']:.2f} nats."
    if (exact := fields["exact_explained_variance"]) is None:
        return text
    share = percent(exact)
    if fields.get("shots"):
        share = f"{percent(fields['explained_variance'])} (exact: {share})"
    return f"{text} Their reconstructions explain {share} of the variance."


def report_run(
    model: "qrbm.Model",
    rows: ChosenRows,
    result: "qrbm.Result",
    *,
    output: Path | None,
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """For `qrbm run`, where the first layer has encoded each row and the second decoded it."""
    X, rebuilt = rows.X[~rows.unusable], result.probabilities[~rows.unusable]
    codes = result.layers[0].probabilities
    fields = summary(model, rows, result) | exact_figures(model, X)
    fields["explained_variance"] = _explained(X, rebuilt)
    fields["codes"] = [None if bad else row for row, bad in zip(codes, rows.unusable, strict=True)]
    if output:
        result.save(output, overwrite=overwrite, codes=codes, row_numbers=rows.numbers)
    if plot:
        save_rows({"Data": X, "Reconstructions": rebuilt}, plot, overwrite)
    if as_json:
        return print_json({key: own for key, own in fields.items() if key not in _OF_CLASSIFIERS})
    lines = [*how_it_ran(fields), fit_in_words(fields), *unusable_rows(fields, "code")]
    lines.append("The first codes (-o or --json gives all, with the reconstructions):")
    for number, code in islice(zip(rows.numbers, codes, strict=True), SHOWN_ROWS):
        lines.append(f"{number:>7}  {' '.join(f'{chance:.2f}' for chance in code)}")
    stdout.out("\n".join(lines))


def save_rows(sets: dict[str, Any], path: Path, overwrite: bool) -> None:
    from qrbm_compile.output.figures import save_figure
    from qrbm_compile.output.sample_figure import sample_figure

    save_figure(sample_figure(sets), path, overwrite=overwrite)


def _explained(X: "Floats", rebuilt: "Floats") -> float | None:
    variance = X.var(axis=0).mean()
    return float(1 - ((rebuilt - X) ** 2).mean() / variance) if variance > 1e-12 else None
