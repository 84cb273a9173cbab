"""The pipeline of passes, which takes a construction to its native copies on the chip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import get_args

import cirq

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.template import Gate, NativeTemplate, Pulse, Template
from qrbm_compile.passes import bind
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.cost_model import Forecast
from qrbm_compile.passes.decompose import Construction
from qrbm_compile.passes.estimate import Faults, estimate
from qrbm_compile.passes.lower import lower
from qrbm_compile.passes.pack import one_by_one, pack
from qrbm_compile.passes.route.moves import Route, follow
from qrbm_compile.passes.route.pattern import Pattern
from qrbm_compile.passes.schedule import schedule
from qrbm_compile.support.choices import Stage
from qrbm_compile.target import Target

STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True, eq=False)
class Copy:
    """A construction in one place on the chip."""

    target: Target
    logical: Template
    route: Route
    routed: Template
    native: NativeTemplate

    @cached_property
    def faults(self) -> Faults:
        return estimate(self.native, self.target)


def copies(construction: Construction, chip: Chip, *, twirl: bool) -> Iterator[Copy]:
    """A copy in the best place, and then further ones, each in the best place that is left."""
    logical = construction.logical()
    for found in one_by_one(Pattern.of(logical, construction.structure), chip):
        yield _compiled(logical, found, chip.target, twirl=twirl)


def packed(construction: Construction, chip: Chip, most: int, *, twirl: bool) -> tuple[Copy, ...]:
    """Up to `most` copies, placed together to fill the chip. Those that err least come first."""
    logical = construction.logical()
    routes = pack(Pattern.of(logical, construction.structure), chip, most)
    placed = (_compiled(logical, found, chip.target, twirl=twirl) for found in routes)
    return tuple(
        sorted(placed, key=lambda copy: -Stages(construction, (copy,)).forecast.signal.mean())
    )


def _compiled(logical: Template, found: Route, target: Target, *, twirl: bool) -> Copy:
    """The passes that follow routing."""
    routed = follow(found, logical)
    native = schedule(lower(routed, target.native_gate, twirl=twirl))
    return Copy(target, logical, found, routed, native)


@dataclass(frozen=True, eq=False, repr=False)
class Stages:
    """One circuit at each stage of compilation, with all its copies side by side."""

    construction: Construction
    copies: tuple[Copy, ...]

    @property
    def target(self) -> Target:
        return self.copies[0].target

    @cached_property
    def textbook(self) -> Template:
        return _repeated(self.construction.textbook(), len(self.copies))

    @cached_property
    def logical(self) -> Template:
        return _repeated(self.copies[0].logical, len(self.copies))

    @cached_property
    def routed(self) -> Template:
        return _joined([copy.routed for copy in self.copies])

    @cached_property
    def native(self) -> NativeTemplate:
        """Shorter copies start later, so that none has to wait for the measurement."""
        natives, slots = [copy.native for copy in self.copies], len(self.copies[0].logical.slots)
        if len(natives) == 1:
            return natives[0]
        end = max(max(one.moments) for one in natives)
        gates = (
            Pulse(gate.wires, gate.unitary, gate.slot + number * slots)
            if isinstance(gate, Pulse) and gate.slot is not None
            else gate
            for number, one in enumerate(natives)
            for gate in one.gates
        )
        delayed = [(one.moments, end - max(one.moments)) for one in natives]
        return NativeTemplate(
            tuple(gates),
            tuple(wire for one in natives for wire in one.inputs),
            tuple(wire for one in natives for wire in one.measured),
            tuple(moment + delay for moments, delay in delayed for moment in moments),
            natives[0].frames,
        )

    @cached_property
    def faults(self) -> Faults:
        return Faults.side_by_side([copy.faults for copy in self.copies])

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.construction.response, self.faults.reaching, self.faults.misread)

    def at(self, stage: Stage) -> tuple[bind.AnyTemplate, bind.Qubits]:
        """A stage's template, and the Cirq qubit for each of its wires."""
        if stage not in STAGES:
            raise QRBMError(f"There is no stage {stage!r}. The stages are {', '.join(STAGES)}.")
        template = getattr(self, stage)
        if stage in ("routed", "native"):
            return template, self.target.qubits
        numbers = {role: count() for role in template.roles}
        return template, [cirq.NamedQubit(f"{r}{next(numbers[r])}") for r in template.roles]


def _repeated(template: Template, times: int) -> Template:
    """The template that many times, each on wires of its own."""

    def moved(by: int) -> Template:
        def shift(wires: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(wire + by for wire in wires)

        gates = tuple(gate._replace(wires=shift(gate.wires)) for gate in template.gates)
        return replace(
            template, gates=gates, inputs=shift(template.inputs), measured=shift(template.measured)
        )

    return _joined([template, *(moved(k * len(template.roles)) for k in range(1, times))])


def _joined(templates: Sequence[Template]) -> Template:
    """Join templates that share no wire. The slots of each follow those of the one before."""
    slots = len(templates[0].slots)
    return Template(
        tuple(
            Gate(kind, wires, None if slot is None else slot + number * slots)
            for number, one in enumerate(templates)
            for kind, wires, slot in one.gates
        ),
        tuple(wire for one in templates for wire in one.inputs),
        tuple(wire for one in templates for wire in one.measured),
        "".join(one.roles for one in templates),
    )
