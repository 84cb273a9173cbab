"""What each stage of a template promises the next."""

from qrbm_compile.ir.template import Entangler, GateKind


def assert_well_formed(stages, couplers):
    for template in stages.textbook, stages.logical, stages.routed:
        assert_each_rotation_has_its_own_slot(template)
    for template in stages.logical, stages.routed:
        assert_only_h_cnot_and_merged_ry(template)
    for template in stages.routed, stages.native:
        pairs = {tuple(sorted(gate.wires)) for gate in template.gates if len(gate.wires) > 1}
        assert all(pair in couplers for pair in pairs)
    assert_moments_alternate(stages.native)


def assert_each_rotation_has_its_own_slot(template):
    for kind, wires, slot in template.gates:
        assert len(set(wires)) == len(wires)
        assert (kind is GateKind.RY) == (slot is not None)
    assert len(set(template.slots)) == len(template.slots)
    assert len(set(template.measured)) == len(template.measured)


def assert_only_h_cnot_and_merged_ry(template):
    rotated = set()
    for kind, wires, _ in template.gates:
        assert len(wires) == 1 + (kind is GateKind.X)
        if kind is GateKind.RY:
            assert wires[0] not in rotated
            rotated.add(wires[0])
        elif kind is GateKind.X:
            rotated.difference_update(wires)


def assert_moments_alternate(native):
    latest = {}
    for gate, moment in zip(native.gates, native.moments, strict=True):
        assert moment % 2 == isinstance(gate, Entangler)
        for wire in gate.wires:
            assert latest.get(wire, -1) < moment
            latest[wire] = moment
