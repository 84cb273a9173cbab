import numpy as np
import pytest

from qrbm_compile.model import class_numbers


def test_labels_are_found_however_they_are_spelt():
    labels = np.array(["OK", "worn ", "new", "?"])
    assert class_numbers(labels, ("ok", "Worn")).tolist() == [0, 1, 2, -1]


def test_an_exact_match_wins():
    assert class_numbers(np.array(["1", "01"]), ("01", "1")).tolist() == [1, 0]


def test_numbers_match_the_text_classes_of_an_old_model():
    assert class_numbers(np.array([1.0, 0.0]), ("0", "1")).tolist() == [1, 0]


def test_labels_of_another_kind_get_a_warning():
    with pytest.warns(UserWarning, match="'monday'.*'ok', 'Worn'"):
        assert class_numbers(np.array(["monday"]), ("ok", "Worn")) is None
