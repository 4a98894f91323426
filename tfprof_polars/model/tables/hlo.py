"""The tables about the compiled programs that a profile embeds, whether or not they ran."""

from tfprof_polars.model.columns import FRAMEWORK_OP, MODULE_ID, flag, integer, profile_table, text
from tfprof_polars.model.tables.ops import TABLES as _OP_TABLES

_OPS = _OP_TABLES["ops"].columns
_MODULE = {"hlo_module": _OPS["hlo_module"], "hlo_module_id": MODULE_ID}

TABLES = {
    "hlo_instructions": profile_table(
        "An instruction of an XLA module. Those in a fusion's body have rows too, so costs do not add up here.",
        **_MODULE,
        computation=text("The computation that holds it."),
        name=text("The instruction's name, as in `ops`."),
        opcode=text("Such as `dot` or `fusion`."),
        shape=_OPS["shape"],
        flops=integer("Floating-point operations of one execution."),
        bytes_accessed=integer("Bytes read and written in one execution."),
        cost_source=_OPS["cost_source"],
        framework_op=FRAMEWORK_OP,
        **{name: _OPS[name] for name in ("layer", "phase", "source_file", "source_line")},
        source_stack=text("The Python frames that made it, the innermost first, each a line `file:line function`."),
        called_computation=text("The first computation that it calls: the body of a fusion or a loop, or a reducer."),
        custom_call_target=text("The function that a `custom-call` calls."),
        is_root=flag("Whether it gives its computation's result."),
        is_fused=flag("Whether it lies in a fusion's body, and so never runs on its own."),
    ),
    "hlo_operands": profile_table(
        "An operand of an XLA instruction.",
        **_MODULE,
        name=text("The instruction that uses it."),
        position=integer("Its place among the operands, from 0."),
        operand=text("The instruction that gives it."),
    ),
    "hlo_buffers": profile_table(
        "A logical buffer of an XLA module. Buffers share storage, so only those that are live together add up.",
        **_MODULE,
        buffer_id=integer("Its number in the module."),
        name=text("The instruction that defines it."),
        shape=text("Its shape. Each member of a tuple has a buffer of its own."),
        bytes=integer("Its size."),
        kind=text("`parameter`, `output`, `constant` or `temp`."),
        memory_space=integer("XLA's number for the memory: 0 is the device's own, and 5 the host's."),
        is_live_at_peak=flag("Whether it is held when its module uses most of that memory."),
        framework_op=text("The op that defines it, or the name of the argument that it holds."),
        **{name: _OPS[name] for name in ("layer", "phase")},
    ),
}
