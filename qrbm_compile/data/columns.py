"""From a table to examples: which columns hold labels, which hold values, and which neither."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qrbm_compile.data.cells import Roles, dataset_of
from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.layout import CLASS_NAMES, LABELS
from qrbm_compile.data.recordings import Reading, cut, is_bookkeeping, pick_channel
from qrbm_compile.data.table import Table
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.words import listing


def examples(table: Table, reading: Reading) -> Dataset:
    """One example per row or, if the reading means so, the windows of one column."""
    recipe, model = reading.recipe, reading.model
    label, ignored = _named(table, reading)
    keys = {c: title.casefold() for c, title in table.titles.items() if c not in (label, *ignored)}
    inputs = {name.casefold() for name in recipe.columns or ()}  # Those of a trained model.
    free = {column: key for column, key in keys.items() if key not in inputs}
    recording = next((column for column in free if free[column] == "recording"), None)
    label = label or _find_label(table, free, reading)
    others = [column for column in keys if column not in (label, recording)]
    candidates = [column for column in others if not is_bookkeeping(keys[column])]
    values = [column for column in candidates if column not in table.text]
    if inputs and inputs <= set(keys.values()):
        values = [column for column in keys if column not in free]
    elif model and recipe.encoding and len(candidates) == model.width:
        values = candidates  # By position, since a column may be a category or all gaps.

    if reading.means_channels(len(values)):
        offered = others if recipe.channel else [c for c in values if c not in table.flags]
        channel = offered[pick_channel([table.titles[c] for c in offered], reading, table.path)]
        samples = dataset_of(table, Roles([channel], label, recording, ignored), reading)
        windows = cut(samples, reading, table.cells.index)
        found = replace(windows.recipe, channel=recipe.channel)
        return replace(windows, recipe=found, picked=(table.titles[channel],))
    learns = reading.learns_encoding
    categories = {column for column in candidates if learns and table.is_category(column)}
    values = sorted({*values, *categories})
    if not model or len(values) != model.width:
        values = [
            c for c in values if c in categories or not _counts_rows(table.cells[c])
        ] or values
    if not values:
        raise QRBMError(f"{table.path} has no values, only {listing(table.titles.values())}.")
    unused = sorted(set(others) - set(values))
    if unused and not inputs:
        which = listing([table.titles[column] or f"column {column}" for column in unused])
        why = "Codes and free text are no inputs, and an index or a clock can give the class away."
        warnings.warn(f"{table.path}: left out {which}. {why}", stacklevel=1)
    roles = Roles(values, label, recording, {*ignored, *unused}, frozenset(categories))
    return dataset_of(table, roles, reading)


def _named(table: Table, reading: Reading) -> tuple[int | None, set[int]]:
    """The label's column and the ignored ones, as the user names them or a model remembers."""
    recipe, width = reading.recipe, len(table.titles)
    label, ignore = recipe.label, recipe.ignore
    places: dict[Any, int] = {number: c for c in table.titles for number in (c, str(c))}
    if reading.model and reading.remembered:  # Numbers apply only to the layout of training.
        extra = width - reading.model.width
        if isinstance(label, int) and extra == len(ignore):  # No label: renumber the rest.
            ignore, label = tuple(int(n) - 1 if int(n) > label else n for n in ignore), None
        same_layout = extra == len(ignore) + bool(label) or (recipe.window and extra)
        if table.names or recipe.columns or not same_layout:
            places.clear()
    places |= {name.casefold(): column for column, name in table.names.items()}
    found = {c: places.get(c.casefold() if isinstance(c, str) else c) for c in (label, *ignore)}
    if not reading.remembered and (absent := [c for c in found if c and not found[c]]):
        has = listing(table.names.values()) or f"numbered from 1 to {width}"
        raise QRBMError(f"{table.path} has no column {absent[0]!r}. Its columns are {has}.")
    return found[label], {column for column in found.values() if column and column != found[label]}


def _find_label(table: Table, free: dict[int, str], reading: Reading) -> int | None:
    """The column with a usual name for classes, or else the only one of text, if it repeats."""
    recipe, model = reading.recipe, reading.model
    if reading.in_folder or (model and recipe.channel) or LABELS & set(free.values()):
        return next((column for column in free if free[column] in LABELS), None)
    if named := [column for column in free if free[column] in CLASS_NAMES]:
        return named[0] if len(named) == 1 else None
    if model and recipe.categories and not table.names and len(free) == model.width:
        return None  # Every column is an input, so the text is a category.
    plain = {c for c in free if free[c] != "recording" and not is_bookkeeping(free[c])}
    text = [column for column in plain & table.text if table.cells[column].count()]
    candidates = text if text or model else list(plain & table.flags)
    if len(candidates) != 1 or (model and recipe.window):
        return None
    cells = table.cells[candidates[0]]
    fewest, most = 1 if model else 2, max(10, len(cells) // 2)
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
