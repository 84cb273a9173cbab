import qrbm_compile as qrbm
from qrbm_compile.runtime import engine
from tests.oracles import random_product, random_rotation


def test_layers_of_one_shape_and_kind_share_a_program():
    layers = [random_rotation(3, 3), random_rotation(3, 3, seed=1), random_product(3, 3)]
    program = qrbm.compile(qrbm.Network(layers))
    first, second, third = (layer.groups[0].circuit() for layer in program.layers)
    assert first == second != third
    cost = engine.dry_run(program)
    assert (cost.programs, cost.jobs) == (2, 3)
