"""Put a logical template on coupled qubits. Routers see its meetings, never the kind of layer."""

from qrbm_compile.ir.template import Template
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route.direct import direct
from qrbm_compile.passes.route.ladder import ladder
from qrbm_compile.passes.route.moves import Pattern, follow
from qrbm_compile.passes.route.search import search

MAX_SEARCHED = 1000  # Meetings, where a construction exists. Beyond, the search is no better.


def route(logical: Template, chip: Chip) -> Template:
    """Use a construction if one fits. The slower search competes where that needs many swaps."""
    pattern = Pattern.of(logical)
    if pattern.wires <= len(chip.sound.pieces[0]):
        chip = chip.sound
    built = direct(pattern, chip) or ladder(pattern, chip)
    if built is None:
        return follow(search(pattern, chip), logical)
    swaps = sum(not move.meets for move in built.moves)
    if len(pattern.meetings) < min(4 * swaps, MAX_SEARCHED):
        built = min(built, search(pattern, chip), key=lambda found: found.price(chip))
    return follow(built, logical)
