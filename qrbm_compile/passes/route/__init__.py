"""Put a logical template on coupled qubits. Routers see its meetings, never the kind of layer."""

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route.direct import direct
from qrbm_compile.passes.route.ladder import ladder
from qrbm_compile.passes.route.moves import Pattern, follow
from qrbm_compile.passes.route.search import search
from qrbm_compile.passes.template import Template


def route(logical: Template, chip: Chip) -> Template:
    pattern = Pattern.of(logical)
    return follow(direct(pattern, chip) or ladder(pattern, chip) or search(pattern, chip), logical)
