"""The class that the name of an op, an XLA instruction or a kernel shows.

Names are matched as plain text in lower case, with `_` for each run of other signs and at both ends.
"""

import re
from functools import lru_cache

CLASS_OF_CATEGORY = {
    "collectives": "communication",
    **dict.fromkeys(["memory_wait", "input_wait"], "wait"),
    **dict.fromkeys(["host_to_device", "output", "device_to_device"], "layout"),
}
PRODUCTS = ("matmul", "convolution")
# Libraries run these around a convolution whose arrays are not laid out as it needs them.
TRANSPOSES = ("nchwtonhwc", "nhwctonchw", "batched_transpose", "swapdimension", "transpose_nchw", "transpose_cnhw")

# Parts of names. The first entry that has one of them decides.
_PARTS = [
    ("indexing", "reshape_and_cache concat_and_cache store_kv set_kv kv_cache_update"),
    ("elementwise", "rotary _rope act_and_mul"),
    (
        "attention",
        "attention attn fmha _mha_ _mla_ _sdpa_ _rpa_ _flash_ splash batchprefill batchdecode _fwd_grouped_kernel "
        "_fwd_kernel_stage reduce_segments",
    ),
    (
        "optimizer",
        "adamfunctor adammath _fused_adam _adam_ _adamw_ applyadam sgdfunctor sgdmath fused_sgd _fused_adagrad "
        "lambstage resourceapply resourcesparseapply _applygradient _applymomentum _applyrmsprop _applyada koptimizer",
    ),
    (
        "convolution",
        "convol _conv_ conv1d conv2d conv3d conv1x1 depthwise fprop dgrad wgrad winograd scudnn cudnn_fp16 884cudnn "
        "688cudnn 816cudnn _igemm_ implicit_gemm implicitgemm im2col im2d2col im3d2col col2im miopensp3 _bwd_weight",
    ),
    ("indexing", "_finalize_matmul_scatter"),
    (
        "matmul",
        "gemm gemv matmul _cijk_ nvjet _mm_ _bmm_ addmm addbmm _gmm_ _tgmm_ _dot_ xladot einsum splitk marlin "
        "fused_moe_kernel _fmoe_ moe_stage _linear_ cudnnrnn",
    ),
    (
        "normalization",
        "layernorm layer_norm rmsnorm rms_norm batchnorm batch_norm groupnorm group_norm instance_norm _bn_fw _bn_bw "
        "_ln_fwd _ln_bwd gammabeta rowwisemoments _lrn",
    ),
    (
        "indexing",
        "embedding gather scatter index sort topk top_k routing unique nonzero segment onehot one_hot bucketize "
        "masked_select dynamic_slice dynamic_update_slice upsample resizebi resizenearest grid_sampler",
    ),
    ("layout", "transpose copy catarray concat permute memcpy _pad_"),
    ("reduction", "reduce softmax pool argmax argmin _scan devicescan cumsum _loss_ crossentropy cross_entropy lpnorm"),
    (
        "elementwise",
        "elementwise pointwise eigenmetakernel multi_tensor_apply _foreach_ dropout random philox memset fill "
        "gelu silu relu swiglu quant",
    ),
]
# Whole names of ops, primitives and opcodes, without `_`, a version, or what marks a backward op.
_OPS = {
    "matmul": "mv addmv",
    "layout": "cat stack pack unpack split splitv slice stridedslice pad mirrorpad constantpadnd tile repeat roll flip "
    "reverse rev clone contiguous to cast convert convertelementtype bitcast bitcastconvert reshape view t expand "
    "squeeze unsqueeze expanddims identity dataformatting asstrided",
    "indexing": "take put",
    "reduction": "sum mean prod max min amax amin all any var std varmean norm linalgvectornorm logsumexp cumprod "
    "biasaddgrad l2loss",
    "elementwise": "add addn addany biasadd sub subtract rsub mul multiply div divide realdiv truedivide divnonan neg "
    "negate abs sign pow power integerpow square squareddifference sqrt rsqrt reciprocal exp exponential log log1p erf "
    "sin cos tanh sigmoid logistic softplus elu hardtanh hardswish threshold clamp clampmin clampmax maximum minimum "
    "floor ceil round lerp addcmul addcdiv where select selectn compare eq ne lt le gt ge equal notequal less "
    "lessequal greater greaterequal and or not logicaland logicalor logicalnot zero zeroslike oneslike iota arange "
    "broadcast broadcastto broadcastindim bernoulli uniform normal triu tril assignaddvariableop assignsubvariableop "
    "nonfusionelementwise",
}
_BY_PART = [(part, op_class) for op_class, parts in _PARTS for part in parts.split()]
_BY_OP = {op: op_class for op_class, ops in _OPS.items() for op in ops.split()}
# The words of a generated kernel's name that say nothing of its work, and those that only move data.
_FILLERS = {"fusion", "fused", "loop", "input", "wrapped", "triton", "poi", "kd", "clone", "ynn", "xnn", ""}
_MOVES = {"copy", "to", "bitcast", "convert", "transpose", "concatenate", "cat", "slice", "pad", "reshape", "view"}


@lru_cache(maxsize=1 << 10)  # A kernel's name may have thousands of letters, and serves many ops.
def plain(name: str) -> str:
    return re.sub("[^a-z0-9]+", "_", f"_{name.lower()}_")


@lru_cache(maxsize=1 << 14)
def class_by_names(op_type: str | None, kernel: str | None) -> str:
    """For a framework's own op, that op decides. A custom op may run any kernels, so there the kernel does."""
    if kernel and kernel.startswith("triton_"):
        return _of_inductor(plain(kernel))
    if _transposes(kernel):
        return "layout"
    is_custom = op_type and kernel and not op_type.startswith("aten::") and not re.fullmatch(r"_?[A-Z]\w*", op_type)
    return (_of_parts(kernel) or _of_op(op_type) if is_custom else _of_op(op_type) or _of_parts(kernel)) or "other"


@lru_cache(maxsize=1 << 14)
def class_of_instruction(
    stem: str, hlo_category: str | None, op_type: str | None, kernel: str | None, is_product: bool
) -> str:
    """`stem` is the instruction's name without its number. XLA may name an instruction after any op near it."""
    category, by_op, by_stem = hlo_category or "", _of_op(op_type), _of_op(stem)
    if _transposes(kernel):
        return "layout"
    if is_product or "convolution" in category or stem.startswith(("gemm_fusion", "triton_gemm")):
        if "attention" in (by_stem, _of_parts(kernel)):
            return "attention"
        # A TPU runs every product as a convolution.
        return by_op if by_op in PRODUCTS else "convolution" if stem.startswith("cudnn-conv") else "matmul"
    if "fusion" not in category + stem and not stem.startswith("wrapped_"):
        if category in ("", "custom-call"):
            return by_stem or _of_parts(kernel) or by_op or "other"
        return _of_op(category) or by_stem or "other"
    if words := set(plain(stem).split("_")) - _FILLERS:
        return _of_fused(words, by_stem)
    is_loop = category.startswith(("loop", "input"))  # These hold no product.
    return by_op if by_op and not (is_loop and by_op in PRODUCTS) else "elementwise" if is_loop else "other"


def _transposes(kernel: str | None) -> bool:
    text = plain(kernel or "")
    return any(part in text for part in TRANSPOSES)


def _of_inductor(kernel: str) -> str:
    """Its kernels list the ops that they came from, even a product of which they only add the bias."""
    if kernel.startswith("_triton_tem_"):
        return found if (found := _of_parts(kernel)) in ("attention", "convolution") else "matmul"
    if kernel.startswith(("_triton_red_", "_triton_per_")):
        return "normalization" if "_norm" in kernel or "_rsqrt" in kernel else "reduction"
    if kernel.startswith("_triton_poi_"):
        words = {word for word in kernel.split("_") if not word.isdigit()} - _FILLERS
        return "indexing" if words & {"embedding", "index", "gather", "scatter"} else _of_fused(words, None)
    return "elementwise" if kernel.startswith("_triton_for_") else _of_parts(kernel) or "other"


def _of_fused(words: set[str], by_name: str | None) -> str:
    if by_name in ("indexing", "attention"):
        return by_name
    if words & {"reduce", "softmax"}:
        return "reduction"
    return "layout" if words and words <= _MOVES else "elementwise"


def _of_op(name: str | None) -> str | None:
    if not name:
        return None
    word = plain(name.rpartition("::")[2]).replace("_", "")
    return _BY_OP.get(word) or _BY_OP.get(re.sub(r"(grad|backward)?(v\d)?$", "", word)) or _of_parts(name)


def _of_parts(name: str | None) -> str | None:
    """A kernel's own name outranks its template's arguments, and its parameters say nothing."""
    whole = (name or "").replace("(anonymous namespace)", "").removeprefix("void ")
    own = plain(re.split("[<(]", whole)[0])
    if "elementwise_kernel" in own:  # PyTorch's loop around any functor.
        return "layout" if "copy_kernel" in whole else "indexing" if re.search("index_e|gather", own) else "elementwise"
    texts = [plain(whole)] if "multi_tensor_apply" in own else [own, plain(whole)]  # Its functor does the work.
    return next((op_class for text in texts for part, op_class in _BY_PART if part in text), None)
