import pytest
from builder import Space, rows
from hlo_builder import ALLOCATE, FREE, SHARE, assignment, module, op

TRACE = [
    *((ALLOCATE, "early"), (FREE, "early"), (ALLOCATE, "first"), (SHARE, "sharer", "first"), (FREE, "first")),
    *((ALLOCATE, "second"), (FREE, "second"), (FREE, "sharer"), (ALLOCATE, "equal"), (FREE, "equal")),
]
# The heap holds 250, then 100 + 200, then 300 again.
IN_HEAP = {"early": 250, "first": 100, "sharer": 100, "second": 200, "equal": 300}
ON_HOST = {"offloaded": 5}
OTHERS = {"weights": 64, "in_loop": 64, "literal": 4, "scratch": 80, "result": 32, "local": 16, "small": 1, "large": 2}


@pytest.fixture(scope="module")
def buffers():
    sizes, opcodes = IN_HEAP | ON_HOST | OTHERS, {"weights": "parameter", "literal": "constant"}
    main = [op(name, f"u8[{size}]", opcodes.get(name, "add")) for name, size in sizes.items() if name != "in_loop"]
    allocations = [
        (IN_HEAP, {}),
        (ON_HOST, {"space": 5}),
        (["in_loop", "weights"], {"parameter": 1}),
        (["literal"], {"constant": 1}),
        (["scratch", "result"], {"output": 1}),
        (["local"], {"thread_local": 1}),
        (["small", "large"], {}),
    ]
    memory = assignment(sizes, allocations, TRACE, [(ALLOCATE, "offloaded"), (FREE, "offloaded")])
    main.append(op("root", ("u8[32]",), "tuple", "result"))
    space = Space()
    space.embed("jit_f", 1, module(main, assignment=memory, body=[op("in_loop", "u8[64]", "parameter")]))
    return space.load()


def test_a_buffer_has_its_instruction_shape_and_size(buffers):
    expected = [(name, f"u8[{size}]", size) for name, size in (IN_HEAP | ON_HOST | OTHERS).items()]
    assert sorted(rows(buffers, "select name, shape, bytes from hlo_buffers")) == sorted(expected)


def test_only_an_entry_parameter_and_what_is_returned_own_their_allocations(buffers):
    found = dict(rows(buffers, "select name, kind from hlo_buffers where kind <> 'temp'"))
    assert found == {"weights": "parameter", "literal": "constant", "result": "output"}


def test_the_peak_is_the_first_maximum_of_each_heap_and_the_largest_of_each_untraced_allocation(buffers):
    found = dict(rows(buffers, "select name, memory_space from hlo_buffers where is_live_at_peak"))
    assert found == dict.fromkeys(["sharer", "second", "weights", "literal", "scratch", "large"], 0) | {"offloaded": 5}
