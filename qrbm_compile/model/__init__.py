"""A trained model with the way into it from users' data, its file, and its scores."""

from qrbm_compile.model.file import load, save
from qrbm_compile.model.labels import class_numbers
from qrbm_compile.model.model import Model, bare_network, unusable_note
from qrbm_compile.model.recipe import Recipe
from qrbm_compile.model.scores import Scores

__all__ = [
    "Model",
    "Recipe",
    "Scores",
    "bare_network",
    "class_numbers",
    "load",
    "save",
    "unusable_note",
]
