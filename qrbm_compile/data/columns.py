"""From a table to examples: which columns hold labels, which hold values, and which neither."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.layout import CLASS_NAMES, LABELS
from qrbm_compile.data.recordings import Request, cut, is_bookkeeping, pick_channel
from qrbm_compile.data.table import Table
from qrbm_compile.errors import QRBMError
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.support.words import counted, listing


def examples(table: Table, request: Request) -> Dataset:
    """One example per row or, if the request means so, the windows of one column."""
    label, ignored = _named(table, request)
    keys = {c: title.casefold() for c, title in table.titles.items() if c not in (label, *ignored)}
    inputs = {name.casefold() for name in request.columns or ()}  # Those of a trained model.
    free = {column: key for column, key in keys.items() if key not in inputs}
    recording = next((column for column in free if free[column] == "recording"), None)
    tags = label or _find_label(table, free, request), recording
    others = [column for column in keys if column not in tags]
    values = [c for c in others if c not in table.text and not is_bookkeeping(keys[c])]
    if inputs and inputs <= set(keys.values()):
        values = [column for column in keys if column not in free]

    if request.means_channels(len(values)):
        offered = others if request.channel else [c for c in values if c not in table.flags]
        channel = offered[pick_channel([table.titles[c] for c in offered], request, table.path)]
        samples = _dataset(table, [channel], tags, ignored, request)
        windows = cut(samples, request, table.cells.index)
        return replace(windows, channel=request.channel, picked=(table.titles[channel],))
    if not values:
        raise QRBMError(f"{table.path} has no values, only {listing(table.titles.values())}.")
    if len(values) != request.width:
        values = [column for column in values if not _counts_rows(table.cells[column])] or values
    unused = sorted(set(others) - set(values))
    if unused and not inputs:
        which = listing([table.titles[column] or f"column {column}" for column in unused])
        why = "Inputs are numbers or flags. An index, a counter or a clock can give the class away."
        warnings.warn(f"{table.path}: left out {which}. {why}", stacklevel=1)
    return _dataset(table, values, tags, {*ignored, *unused}, request)


def _named(table: Table, request: Request) -> tuple[int | None, set[int]]:
    """The label's column and the ignored ones, as the user names them or a model remembers."""
    label, ignore, width = request.label, request.ignore, len(table.titles)
    places: dict[Any, int] = {number: c for c in table.titles for number in (c, str(c))}
    if request.remembered:  # Column numbers apply only to the layout of the training data.
        extra = width - request.width
        if isinstance(label, int) and extra == len(ignore):  # No label: renumber the rest.
            ignore, label = tuple(int(n) - 1 if int(n) > label else n for n in ignore), None
        same_layout = extra == len(ignore) + bool(label) or (request.window and extra)
        if table.names or request.columns or not same_layout:
            places.clear()
    places |= {name.casefold(): column for column, name in table.names.items()}
    found = {c: places.get(c.casefold() if isinstance(c, str) else c) for c in (label, *ignore)}
    if not request.remembered and (absent := [c for c in found if c and not found[c]]):
        has = listing(table.names.values()) or f"numbered from 1 to {width}"
        raise QRBMError(f"{table.path} has no column {absent[0]!r}. Its columns are {has}.")
    return found[label], {column for column in found.values() if column and column != found[label]}


def _find_label(table: Table, free: dict[int, str], request: Request) -> int | None:
    """The column with a usual name for classes, or else the only one of text, if it repeats."""
    if request.in_folder or (request.width and request.channel) or LABELS & set(free.values()):
        return next((column for column in free if free[column] in LABELS), None)
    if named := [column for column in free if free[column] in CLASS_NAMES]:
        return named[0] if len(named) == 1 else None
    plain = {c for c in free if free[c] != "recording" and not is_bookkeeping(free[c])}
    text = [column for column in plain & table.text if table.cells[column].count()]
    candidates = text if text or request.width else list(plain & table.flags)
    if len(candidates) != 1 or (request.width and request.window):
        return None
    cells = table.cells[candidates[0]]
    fewest, most = 1 if request.width else 2, max(10, len(cells) // 2)
    if cells.count() < 0.75 * len(cells) or not fewest <= cells.nunique() <= most:
        return None
    if not table.names and len(cells) > 10 and (top := cells == cells.iloc[0]).sum() == 1:
        table.refuse(top, candidates, "this may be a header or a class. Say which with --label")
    return candidates[0]


def _counts_rows(column: pd.Series) -> bool:
    """Whether this is a counter. That of a long table may be shuffled, and skip a few rows."""
    cells = column.to_numpy()
    if cells.dtype.kind not in "if" or np.isnan(cells[0]) or np.ptp(cells) < len(cells) - 1:
        return False
    steps = np.diff(np.sort(cells) if len(cells) > 20 else cells)
    return bool(not (steps <= 0).any() and (steps == 1).sum() >= max(5, len(cells) / 2))


def _dataset(
    table: Table, values: list[int], tags: tuple[Any, Any], left_out: set[int], request: Request
) -> Dataset:
    """`tags` are the columns that give each row's class and its recording, or None."""
    is_recording = request.means_channels(len(values))
    uses = Counter(name.casefold() for name in table.names.values())
    for name in map(table.names.get, tags if is_recording else (*tags, *values)):
        if name and uses[name.casefold()] > 1:  # A model finds its columns again by name.
            raise QRBMError(f"{table.path} has more than one column named {name!r}.")
    rows = table.numbers(values)
    texts = {c: table.labels(c) for c in tags if c and table.cells[c].count()}
    needed = {} if request.width else texts  # A row without a label can still be run.
    gaps = np.column_stack([np.isnan(rows), *(cells == NO_LABEL for cells in needed.values())])
    whole = ~gaps.any(axis=1)
    if is_recording or request.width or not whole.any():  # Dropping a row would shift others.
        table.refuse(gaps, [*values, *needed], "the value is missing")
    if lines := table.cells.index[~whole].tolist():
        note = f"{table.path}: left out {counted(len(lines), 'row')} with a missing value"
        warnings.warn(f"{note}: line {listing(lines, quote=False)}.", stacklevel=1)
    return Dataset(
        rows[whole] if lines else rows,
        labels=texts[tags[0]][whole] if tags[0] in texts else None,
        recordings=texts[tags[1]][whole] if tags[1] in texts else None,
        columns=tuple(table.names[column] for column in values) if table.names else None,
        label=table.names.get(tags[0]) or tags[0],
        left_out=tuple(table.names.get(column) or column for column in sorted(left_out)),
        gaps=tuple(lines),
        source=str(table.path),
    )
