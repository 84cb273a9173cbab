import pytest

import qrbm_compile as qrbm
from qrbm_compile.ir.one_qubit import HADAMARD
from qrbm_compile.ir.template import Entangler, NativeTemplate, Pulse, Template, h, ry, x
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route import route
from qrbm_compile.passes.route.pattern import Pattern
from tests.oracles import random_machine, random_product, random_rotation


@pytest.mark.parametrize("name", ["willow_pink", "weber", "heavy_hex"])
@pytest.mark.parametrize("make", [random_rotation, random_product, random_machine])
def test_every_stage_of_a_compilation_is_valid(name, make):
    program = qrbm.compile(make(5, 3), name)
    stages, couplers = program.groups[0].stages, program.target.couplers
    stages.textbook.validate_textbook()
    stages.logical.validate_logical()
    stages.routed.validate_routed(couplers)
    stages.native.validate(couplers)
    assert stages.native.slots == stages.logical.slots


@pytest.mark.parametrize(
    ("gates", "fault"),
    [
        ([x(0, 1, 2)], "X on 3 wires"),
        ([ry(0, 1, slot=0)], "Ry on 2 wires"),
        ([ry(0, slot=0), h(0), ry(0, slot=1)], "two Ry in a row"),
        ([ry(0, slot=0), ry(1, slot=0)], "share a slot"),
        ([x(0, 0)], "repeats a wire"),
        ([x(0, 2)], "no coupler"),
    ],
)
def test_a_faulty_routed_template_is_named(gates, fault):
    with pytest.raises(ValueError, match=fault):
        Template(tuple(gates), (), (0,)).validate_routed({(0, 1), (1, 2)})


@pytest.mark.parametrize(
    ("moments", "fault"), [((), "not scheduled"), ((0, 2), "mixes"), ((2, 1), "out of order")]
)
def test_a_faulty_schedule_is_named(moments, fault):
    with pytest.raises(ValueError, match=fault):
        gates = Pulse((0,), HADAMARD), Entangler((0, 1))
        NativeTemplate(gates, (), (0,), moments).validate({(0, 1)})


def test_a_route_follows_the_structure_and_not_the_order_of_gates():
    program = qrbm.compile(random_rotation(16, 8))
    stages, chip = program.groups[0].stages, Chip(program.target)
    pattern = Pattern.of(stages.logical, stages.construction.structure)
    by_unit = sorted(pattern.meetings, key=lambda pair: max(15, *pair))
    assert by_unit != pattern.meetings
    reordered = Pattern(pattern.wires, by_unit, pattern.measured, pattern.structure)
    assert route(reordered, chip) == route(pattern, chip)
