"""From a Dataset to a Model, with an estimate of how well it does on rows that it has not seen."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qrbm_compile.data.dataset import Dataset, Names
from qrbm_compile.data.readers import read_data
from qrbm_compile.data.recordings import SHORTEST_ROW
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, Mask, check_count, nonempty_range, scale_inputs
from qrbm_compile.learn.contrastive import train_boltzmann
from qrbm_compile.learn.parameters import check_choice
from qrbm_compile.model import Model, Recipe, Scores
from qrbm_compile.model.labels import loosely
from qrbm_compile.model.ranges import training_range
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.choices import Features
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import counted, listing

Progress = Callable[[int, int], None]

DEFAULT_BANDS = 16
MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class HeldOut(Scores):
    """How a second model, trained like the first but without some rows, did on those rows.

    Attributes:
        baseline_accuracy: That of logistic regression, with the same features and the same split.
        by_recording: Whether the data said which recording each row came from.
        split_classes: Those with a recording on both sides of the split, which flatters accuracy.
    """

    baseline_accuracy: float
    by_recording: bool
    split_classes: tuple[Any, ...]

    @property
    def caveat(self) -> str | None:
        """Why the accuracy may be too high, if it may."""
        if not self.by_recording:
            return (
                "The data does not say which recording each row came from, so rows were held out "
                "at random. If rows share a recording, expect less on new recordings."
            )
        if self.split_classes:
            return (
                f"No whole recording of {listing(self.split_classes)} could be spared, so one was "
                "split, and its end held out. Expect less on new recordings."
            )
        return None


@dataclass(frozen=True, eq=False)
class Training:
    """A model that was fitted to all rows, and its held-out test if there were rows to spare.

    `classifier` is the model's QRBMClassifier, which takes features and numbers its classes.
    """

    model: Model
    held_out: HeldOut | None
    classifier: Any = None


def train(
    dataset: Dataset | PathLike,
    *,
    features: Features | None = None,
    bands: int | None = None,
    label: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    class_weight: Any = "balanced",
    holdout: float = 0.25,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Training:
    """Train a classifier on labelled data.

    Args:
        dataset: From `read_data`, or a path for it to read.
        features: By default band energies for signals, and otherwise the rows as they are.
        bands: The number of band energies, 16 by default.
        label, ignore: For `read_data`: the column of classes, and those to leave out.
        class_weight: By default rare classes count as much as common ones. None counts every row
            alike, and a dict gives each class's weight.
        holdout: The share of each class to test on; 0 skips the test, and so half the work.
        seed: Decides the split and the starting weights.
        progress: Called with (done, total).
        **options: For `QRBMClassifier`, such as `hidden_layer_sizes` and `neuron`.
    """
    from qrbm_compile.learn.classifier import QRBMClassifier  # Only this needs scikit-learn.

    if not 0 <= holdout < 1:
        raise QRBMError(f"holdout must be at least 0 and less than 1, not {holdout}.")
    seed = check_count(seed, "seed", least=0, most=2**32 - 1)
    known = QRBMClassifier().get_params()
    if unknown := sorted(options.keys() - known):
        raise QRBMError(
            f"train has no option {unknown[0]!r}. Beside its own it takes those of "
            f"QRBMClassifier: {', '.join(known)}."
        )
    dataset = _dataset(dataset, features, bands, label, ignore)
    classes, labels = _classes(dataset)
    recipe = _recipe(dataset, features, bands)
    if isinstance(class_weight, dict):
        class_weight = _by_class_number(class_weight, classes)
    options = {"random_state": seed, "class_weight": class_weight, **options}
    X = recipe.extract(dataset.rows)
    held, split = hold_out(labels, dataset.recordings, holdout, seed)
    fits = 1 + int(held.any())

    def fit(rows: NDArray[np.bool_] | slice, earlier_fits: int) -> Any:
        def report(done: int, total: int) -> None:
            if progress:
                progress(earlier_fits * total + done, fits * total)

        return QRBMClassifier(**options).fit(X[rows], labels[rows], progress=report)

    classifier = fit(slice(None), 0)
    model = replace(Model.of(classifier), recipe=recipe, classes=classes)
    if not held.any():
        return Training(model, None, classifier)
    second = fit(~held, 1)
    with warnings.catch_warnings():  # The warning would number rows that the user never sees.
        warnings.filterwarnings("ignore", "The model cannot judge")
        predicted = second.predict(X[held])
    held_out = HeldOut.of(
        labels[held],
        predicted,
        len(classes),
        baseline_accuracy=_baseline_accuracy(X, labels, held, class_weight),
        by_recording=dataset.recordings is not None,
        split_classes=tuple(classes[number] for number in split),
    )
    return Training(model, held_out, classifier)


def train_unsupervised(
    dataset: Dataset | PathLike,
    hidden: int,
    *,
    kind: Literal["boltzmann", "qrbm"] = "boltzmann",
    features: Features | None = None,
    bands: int | None = None,
    label: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Train a Boltzmann machine or a `QRBM`, with one visible unit per feature and no labels.

    Features in [0, 1] are each unit's probability of being 1. Any others are scaled to that range.
    """
    check_choice(kind, "kind", ("boltzmann", "qrbm"))
    dataset = _dataset(dataset, features, bands, label, ignore)
    recipe = _recipe(dataset, features, bands)
    X = recipe.extract(dataset.rows)

    def fit(inputs: Floats) -> Model:
        if kind == "boltzmann":
            return Model(train_boltzmann(inputs, hidden, seed=seed, progress=progress))
        from qrbm_compile.learn.generative import QRBM  # Only this needs scikit-learn.

        return QRBM(hidden, random_state=seed).fit(inputs, progress=progress).model_

    if X.min() >= 0 and X.max() <= 1:
        return replace(fit(X), recipe=recipe)
    low, high = nonempty_range(X.min(axis=0), X.max(axis=0))
    fitted = fit(scale_inputs(X, low, high))
    scaling = {"input_low": low, "input_high": high}
    return Model.trained_on(X, fitted.network, recipe=recipe, prior=fitted.prior, **scaling)


def hold_out(
    labels: NDArray[np.intp], recordings: Names | None, share: float, seed: int
) -> tuple[NDArray[np.bool_], list[int]]:
    """Choose test rows as whole recordings, leaving every class something to train on.

    Returns a mask of those rows, and the classes for which a recording had to be split instead.
    """
    if share == 0:
        return np.zeros(len(labels), dtype=bool), []
    names = np.arange(len(labels)) if recordings is None else recordings
    _, firsts, codes = np.unique(names, return_index=True, return_inverse=True)
    groups = np.random.default_rng(seed).permutation(len(labels))[firsts][codes]
    class_rows = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    class_groups = [np.unique(groups[rows]) for rows in class_rows]

    def quota(total: int) -> int:
        return min(max(1, round(share * total)), total - 1)

    chosen = np.concatenate([own[: quota(len(own))] for own in class_groups])
    held = np.isin(groups, np.setdiff1d(chosen, [own[-1] for own in class_groups]))
    split = []
    for label, rows in enumerate(class_rows):
        if len(rows) > 1 and not held[rows].any():
            held[rows[-quota(len(rows)) :]] = True
            split.append(label)
    return held, split


def _baseline_accuracy(X: Floats, labels: Indices, held: Mask, class_weight: Any) -> float:
    """Logistic regression at scikit-learn's defaults, on standardised features."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    inputs = scale_inputs(X, *training_range(X[~held]))  # Outliers are clipped, as for the network.
    inputs = StandardScaler(copy=False).fit(inputs[~held]).transform(inputs)
    baseline = LogisticRegression(class_weight=class_weight, max_iter=300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        baseline.fit(inputs[~held], labels[~held])
    return float(baseline.score(inputs[held], labels[held]))


def wants_signals(features: str | None, bands: int | None) -> bool:
    """Whether these options make sense only for windows of samples."""
    return features in ("bands", "spectrum") or (features is None and bands is not None)


def _dataset(
    data: object, features: Features | None, bands: int | None, label: Column | None, ignore: Any
) -> Dataset:
    signals = wants_signals(features, bands)
    if isinstance(data, str | os.PathLike):
        data = read_data(data, signals=signals, label=label, ignore=ignore)
    elif label is not None or np.size(ignore):
        raise QRBMError("label and ignore go with a path. For a Dataset, give them to read_data.")
    if not isinstance(data, Dataset):
        raise QRBMError(
            f"Training takes a path or a Dataset from read_data, not {type(data).__name__}. "
            "For arrays, use QRBMClassifier().fit(X, y) or train_boltzmann."
        )
    if signals and (data.filled or data.recipe.categories):
        raise QRBMError(
            f"{data.source} has gaps or text, which samples cannot have. To leave those rows and "
            "columns out, read it with read_data(path, signals=True)."
        )
    if signals and not data.signals and (width := data.rows.shape[1]) < SHORTEST_ROW:
        raise QRBMError(
            f"{data.source} has rows of {counted(width, 'value')}, too few to take for windows "
            "of samples. Say how long a window is, with --window or read_data(path, window=…)."
        )
    return data


def _classes(dataset: Dataset) -> tuple[tuple[Any, ...], NDArray[np.intp]]:
    """The sorted class names, and each row's index among them."""
    if dataset.labels is None:
        raise QRBMError(
            f"{dataset.source} has no labels. {_label_advice(dataset)} Only a classifier needs "
            "labels: a model that is trained unsupervised does without."
        )
    names, labels = np.unique(dataset.labels, return_inverse=True)
    classes = tuple(names.tolist())
    if not 2 <= len(classes) <= MAX_CLASSES:
        found = "a single class" if len(classes) == 1 else f"{len(classes):,} classes"
        raise QRBMError(
            f"{dataset.source} has {found} in its labels ({listing(classes, 3)}), "
            f"and training takes 2 to {MAX_CLASSES:,}."
        )
    if dataset.recipe.label and len(classes) > max(10, 0.9 * len(labels)):
        raise QRBMError(
            f"{dataset.source} has {len(classes):,} different labels in {len(labels):,} rows "
            f"({listing(classes, 3)}). Classes repeat, so these look like codes or measurements."
        )
    spellings: dict[object, Any] = {}
    for name in classes:
        key = loosely(name) if str(name)[0].isalpha() else name  # 1.1 and 1.10 may be two classes.
        if (other := spellings.setdefault(key, name)) != name:
            raise QRBMError(
                f"{dataset.source} has the labels {other!r} and {name!r}, which differ only in "
                "letter case or form. Spell them alike if they are one class, or else rename one."
            )
    sizes = np.bincount(labels)
    if sizes.max() > 3 and (lone := names[sizes == 1]).size:
        note = f"{dataset.source} has only one row of {listing(lone)}. Is that a class, or a slip?"
        warnings.warn(note, stacklevel=3)
    return classes, labels


def _label_advice(dataset: Dataset) -> str:
    """Name the columns that may hold classes, which are those that repeat a few values."""
    sample = pd.DataFrame(dataset.rows[:: 1 + len(dataset.rows) // 1000])
    few = (sample.nunique() <= min(20, len(sample) / 2)) & (not dataset.signals)
    titles = zip(dataset.recipe.titles(), few, strict=False)
    if found := [title for title, is_few in titles if is_few or title in dataset.recipe.categories]:
        return f"Name the column of classes with --label (label=), such as {listing(found)}."
    return "They go in a table's column 'label', or in the array 'labels' of an .npz file."


def _by_class_number(weights: dict[Any, float], classes: tuple[Any, ...]) -> dict[int, float]:
    places = {loosely(name): place for place, name in enumerate(classes)}
    if unknown := [name for name in weights if loosely(name) not in places]:
        raise QRBMError(f"class_weight names {listing(unknown)}, not {listing(classes)}.")
    return {places[loosely(name)]: weight for name, weight in weights.items()}


def _recipe(dataset: Dataset, features: Features | None, bands: int | None) -> Recipe:
    if features is None:
        features = "bands" if dataset.signals or bands is not None else "none"
    are_signals = dataset.signals or features != "none"
    return replace(
        dataset.recipe,
        features=features,
        bands=DEFAULT_BANDS if features == "bands" and bands is None else bands,
        window=dataset.rows.shape[1] if are_signals else None,
        encoding=None if are_signals else dataset.recipe.encoding,
    )
