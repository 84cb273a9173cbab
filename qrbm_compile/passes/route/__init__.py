"""Put a logical template on coupled qubits. Routers see its pattern, never the kind of layer."""

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route.comb import comb
from qrbm_compile.passes.route.direct import direct
from qrbm_compile.passes.route.ladder import ladder
from qrbm_compile.passes.route.moves import Route
from qrbm_compile.passes.route.pattern import Pattern
from qrbm_compile.passes.route.search import search

# Each router knows one structure and returns None for others. The first that answers is used.
ROUTERS = direct, comb, ladder
MAX_SEARCHED = 3000  # With more meetings, the search is too slow to compete with a router.


def route(pattern: Pattern, chip: Chip, *, draft: bool = False) -> Route:
    """Route by the pattern's structure. If that needs many swaps, also try the slower search."""
    if pattern.wires <= len(chip.healthy.pieces[0]):
        chip = chip.healthy
    built = construct(pattern, chip)
    if built is None:
        return search(pattern, chip, draft=draft)
    if len(pattern.meetings) < min(4 * built.swaps, MAX_SEARCHED):
        candidates = built, search(pattern, chip, draft=draft)
        return min(candidates, key=lambda found: found.penalty(chip, pattern.measured))
    return built


def construct(pattern: Pattern, chip: Chip) -> Route | None:
    """The route of the first router that knows the pattern, if the chip has room."""
    if pattern.wires > len(chip.pieces[0]):
        return None
    return next(filter(None, (router(pattern, chip) for router in ROUTERS)), None)
