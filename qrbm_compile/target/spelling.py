"""Names, qubits and couplers as people type them."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import TypeVar

import cirq

from qrbm_compile.errors import QRBMError

Name = TypeVar("Name", bound=str)

_COORDINATES = re.compile(
    r"(?:q_?|(?:cirq\.)?(?:grid|line)qubit)?[(\[]?\s*(-?\d{1,9})(?:\s*[,_]\s*(-?\d{1,9}))?\s*[)\]]?",
    re.IGNORECASE,
)
_DASH_BETWEEN_QUBITS = re.compile(r"(?<=[\d)\]])\s*-\s*")
_GAP_BETWEEN_ITEMS = re.compile(r"(?<=[\d)\]])[\s;]+(?=[\w(\[])|(?<=[)\]]),\s*")


def choose(
    typed: object, names: Collection[Name], kind: str, *, aliases: Mapping[str, Name] | None = None
) -> Name:
    """The one of `names` that was typed, whatever its letter case, hyphens and underscores."""
    known = {_letters(name): name for name in names}
    known |= {_letters(alias): name for alias, name in (aliases or {}).items()}
    letters = _letters(str(typed))
    if letters in known:
        return known[letters]
    close = difflib.get_close_matches(letters, known, n=1)
    hint = f" Did you mean {known[close[0]]!r}?" if close else ""
    raise QRBMError(f"Unknown {kind} {typed!r}.{hint} The choices are: {', '.join(names)}.")


def as_qubit(typed: object) -> cirq.Qid:
    """A grid qubit from `4,5`, `4_5`, `q(4, 5)` or two integers; a line qubit from one integer."""
    match typed:
        case cirq.Qid(dimension=2):
            return typed
        case Integral() if not isinstance(typed, bool):
            return cirq.LineQubit(int(typed))
        case [Integral() as row, Integral() as column]:
            return cirq.GridQubit(int(row), int(column))
        case str() if found := _COORDINATES.fullmatch(typed.strip()):
            numbers = [int(number) for number in found.groups() if number]
            return as_qubit(numbers if len(numbers) == 2 else numbers[0])
    raise QRBMError(f"{typed!r} is not a qubit. Write a number, or a row and a column as in '4,5'.")


def as_coupler(typed: object) -> tuple[cirq.Qid, cirq.Qid]:
    """Two qubits, from a pair or from text such as `4,5-4,6`."""
    match _DASH_BETWEEN_QUBITS.split(typed) if isinstance(typed, str) else typed:
        case [first, second]:
            pair = as_qubit(first), as_qubit(second)
            if pair[0] == pair[1]:
                raise QRBMError(f"A coupler joins {pair[0]} to itself.")
            return pair
    raise QRBMError(f"{typed!r} is not a coupler. Write two qubits, as in [0, 1] or '4,5-4,6'.")


def is_coupler(typed: object) -> bool:
    """Whether an item of a mixed list is a coupler. Two bare integers are a grid qubit."""
    if isinstance(typed, str):
        return bool(_DASH_BETWEEN_QUBITS.search(typed))
    return isinstance(typed, list | tuple) and not all(isinstance(end, Integral) for end in typed)


def listed(typed: object) -> list[object]:
    """The qubits or couplers in a collection, or in text that parts them by spaces."""
    if isinstance(typed, str):
        return [item for item in _GAP_BETWEEN_ITEMS.split(typed.strip()) if item]
    if not isinstance(typed, Iterable):
        return [typed]
    return [part for item in typed for part in (listed(item) if isinstance(item, str) else [item])]


def standard_names(typed: object) -> list[str]:
    """Qubits and couplers in one spelling and order, however they were typed."""
    parts = (as_coupler(part) if is_coupler(part) else [as_qubit(part)] for part in listed(typed))
    return sorted({"-".join(map(str, sorted(part))) for part in parts})


def _letters(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()
