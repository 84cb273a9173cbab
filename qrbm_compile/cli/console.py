"""Printing. Results go to standard output; progress, notes and errors go to standard error."""

import json
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from rich.console import Console

# Class names and paths are users' text: `[red]` and `:smile:` must come out as typed.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

SECONDS_BETWEEN_LOG_LINES = 10
MOST_CLASSES_IN_A_MATRIX = 10


def print_json(fields: Mapping[str, object]) -> None:
    """Print one JSON object. NumPy arrays and scalars become lists and numbers."""
    print(json.dumps(fields, default=lambda array: array.tolist(), allow_nan=False), flush=True)


def interval_text(scores: Mapping[str, Any]) -> str:
    """The interval of the accuracy in `Scores.to_dict()`."""
    low, high = scores["accuracy_interval"]
    return f"95% interval {low:.1%} to {high:.1%}"


def print_scores(scores: Mapping[str, Any], classes: Sequence[object]) -> None:
    """Print `Scores.to_dict()`: counts by true and predicted class if they fit, and each recall."""
    from rich.table import Column, Table

    rows = scores["confusion"]
    corner, headers = "true \\ predicted", [f"({n + 1})" for n in range(len(classes))]
    if len(classes) > MOST_CLASSES_IN_A_MATRIX:
        corner, headers = "class", ["right", "of"]
        rows = [(row[n], sum(row)) for n, row in enumerate(rows)]
    columns = (Column(header, justify="right", no_wrap=True) for header in [*headers, "recall"])
    table = Table(Column(corner, overflow="fold"), *columns, box=None)
    for n, (name, row, recall) in enumerate(zip(classes, rows, scores["recall"], strict=True)):
        table.add_row(
            f"({n + 1}) {name}", *map(str, row), "" if recall is None else f"{recall:.1%}"
        )
    stdout.print(table)
    stdout.print(f"Balanced accuracy, the mean recall: {scores['balanced_accuracy']:.1%}.")


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print each warning once, as it is raised, without Python's file and line."""
    show = cache(lambda text: stderr.print(f"Warning: {text}", soft_wrap=True))
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda text, *_: show(str(text))
        yield


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `progress(done, total)`: a bar on a terminal, and a line now and then in a log."""
    if not stderr.is_terminal:
        yield _progress_log(title)
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_log(title: str) -> Callable[[int, int], None]:
    last_line = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            stderr.print(f"{title}: {done:,} of {total:,}")

    return progress
