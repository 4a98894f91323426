"""The families of HLO's opcodes."""

DEEPEST_CALL = 16  # Of fusions, reducers and asynchronous wrappers within one another.

CONTROL_FLOW = ("while", "conditional", "call")
WRAPPERS = ("fusion", "call", "async-start")  # They stand for the one computation that they call.
PRODUCTS = ("dot", "ragged-dot", "scaled-dot", "convolution")
LIBRARY_DOT = r"^__cublas\$(gemm|lt\$matmul(\$(f8|mx))?)$"
LIBRARY_CALL = r"^__(cublas|cudnn)\$"

# They only name memory that is there already.
FREE = (
    *("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "add-dependency", "domain"),
    "opt-barrier",
)
# One operation for each element of the result.
ARITHMETIC = (
    *("abs", "add", "and", "ceil", "clamp", "compare", "convert", "divide", "floor", "is-finite", "maximum"),
    *("minimum", "multiply", "negate", "not", "or", "remainder", "round-nearest-afz", "round-nearest-even"),
    *("select", "shift-left", "shift-right-arithmetic", "shift-right-logical", "sign", "subtract", "xor"),
)
CONVERSIONS = (
    *("bitcast-convert", "complex", "count-leading-zeros", "imag", "popcnt", "real", "reduce-precision"),
    "stochastic-convert",
)
# XLA counts these apart from FLOPs.
TRANSCENDENTAL = (
    *("acos", "acosh", "asin", "asinh", "atan2", "atanh", "cbrt", "cosh", "cosine", "erf", "exponential"),
    *("exponential-minus-one", "log", "log-plus-one", "logistic", "power", "rsqrt", "sine", "sinh", "sqrt", "tan"),
    "tanh",
)
SLICES = ("slice", "dynamic-slice", "gather")
UPDATES = ("dynamic-update-slice", "scatter")
HALVES = (
    *("copy-start", "copy-done", "all-gather-start", "all-gather-done", "all-reduce-start", "all-reduce-done"),
    *("collective-permute-start", "collective-permute-done", "async-start", "async-update", "async-done"),
    *("send", "send-done", "recv", "recv-done"),
)
MOVEMENT = (
    *("broadcast", "concatenate", "copy", "dynamic-reshape", "iota", "pad", "reshape", "reverse", "transpose"),
    *("all-gather", "reduce-scatter", "all-to-all", "ragged-all-to-all", "collective-permute", "collective-broadcast"),
    *("infeed", "outfeed", "partition-id", "replica-id", "get-dimension-size", "set-dimension-size"),
    *("rng", "rng-bit-generator", "rng-get-and-update-state", "dynamic-update-slice", *SLICES),
    *(half for half in HALVES if half not in ("all-reduce-start", "async-start")),
)
