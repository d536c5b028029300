import numpy as np
import pytest

import planner
from planner.targets.ascend.check.meanings import MEANINGS, formula_of
from planner.targets.ascend.check.numbers import ELEMENTS


@pytest.mark.parametrize("kind", MEANINGS)
def test_an_instruction_lists_only_types_that_have_its_meaning(kind):
    listed = {name for each in MEANINGS[kind].instructions for name in each.types.split()}
    elements = [ELEMENTS.get(name) or ELEMENTS[f"s{name}"] for name in listed]
    assert None not in [formula_of(kind, element) for element in elements]


def test_a_constant_keeps_the_payload_of_a_nan():
    vector = "!pto.vmi.vreg<64xf32>"
    kernel = planner.loads(f"""func.func @f() -> {vector} {{
      %r = "pto.vmi.constant"() {{value = dense<0x7FC01234> : tensor<64xf32>}} : () -> {vector}
      return %r : {vector}
    }}""")
    assert set(planner.run(kernel, {}).outputs["result0"].view(np.uint32)) == {0x7FC01234}
    assert planner.verify(planner.plan(kernel)).runs
