import pytest

import planner
from planner.analysis.assumptions import parse_promises

TWO = "func.func @f(%n: index) { return }\nfunc.func @g(%n: index) { return }"


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("< 2", [0, 1]),
        ("<= 2", [0, 1, 2]),
        ("> 2", [3, 4]),
        (">= 2", [2, 3, 4]),
        ("== 2", [2]),
        ("% 3 == 1", [1, 4]),
    ],
)
def test_a_promise_allows_what_it_says_of_one_function(text, allowed):
    functions = planner.loads(TWO, target="ascend").functions
    ((value, promise),) = parse_promises([f"@g:%n {text}"], functions).items()
    assert value is functions[1].arguments[0]
    assert [number for number in range(5) if promise.holds(number)] == allowed
