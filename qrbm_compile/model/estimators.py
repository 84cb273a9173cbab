"""Reading fitted scikit-learn estimators by their attributes, since importing them is slow."""

from os import PathLike
from typing import Any

from qrbm_compile.errors import QRBMError
from qrbm_compile.model.recipe import Recipe
from qrbm_compile.support.choices import Features

# By exact type, because a subclass may compute something else.
_TRANSFORMERS: dict[str, Features] = {
    "qrbm_compile.learn.features.BandEnergies": "bands",
    "qrbm_compile.learn.features.SpectralMagnitudes": "spectrum",
}
_HINTS = {
    "str": " A model file is opened by load().",
    "QRBM": " It has not been fitted.",
    "QRBMClassifier": " It has not been fitted.",
    "BernoulliRBM": " Convert it with BoltzmannMachine.from_sklearn().",
}


def classifier_and_recipe(estimator: Any) -> tuple[Any, Recipe]:
    """The parts of a fitted QRBMClassifier, or of a pipeline of one of our transformers and one."""
    *transformers, classifier = _steps(estimator) or [estimator]
    if not hasattr(classifier, "model_"):
        name = type(classifier).__name__
        hint = _HINTS.get("str" if isinstance(classifier, PathLike) else name, "")
        raise QRBMError(f"Expected a layer, Network or BoltzmannMachine, not this {name}.{hint}")
    if not transformers:
        return classifier, Recipe(columns=getattr(classifier, "feature_names_in_", None))
    first, *others = transformers
    features = _TRANSFORMERS.get(f"{type(first).__module__}.{type(first).__name__}")
    if features is None or others:
        raise QRBMError(
            f"A model cannot hold this pipeline's {type(others[0] if features else first).__name__}"
            ", and without that step the classifier gives wrong answers. Fit a pipeline of only "
            "BandEnergies or SpectralMagnitudes and a QRBMClassifier, which scales its own inputs. "
            "Or keep this one whole: store it with joblib.dump, and run circuits through its "
            "predict, after pipeline[-1].set_params(backend=...)."
        )
    if not hasattr(first, "n_features_in_"):
        raise QRBMError(f"The pipeline's {type(first).__name__} has not been fitted.")
    return classifier, Recipe(
        features=features,
        bands=getattr(first, "bands", None),
        window=first.n_features_in_,
        columns=getattr(first, "feature_names_in_", None),
    )


def _steps(estimator: Any) -> list[Any]:
    """The steps that do something, in order, with those of nested pipelines."""
    if not hasattr(estimator, "steps"):
        return [estimator]
    active = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in active for inner in _steps(step)]
