"""Cooperative matrices. A matrix's element type, scope, rows, columns and use are its Type."""

from compiler.ir.core_ops import ALU_OP
from compiler.ir.memory_ops import LAYOUT, MEMORY
from compiler.ir.table import (
    ADDRESS,
    CONVERGENT,
    PER_INVOCATION,
    PURE,
    READS,
    WRITES,
    Trait,
    choice,
    intrinsic,
    mask,
    number,
)

# Each invocation works on its own elements.
OWN = PURE | Trait.COOPERATIVE
# The matrix's whole scope takes part.
TOGETHER = CONVERGENT | Trait.COOPERATIVE

intrinsic("cmat_construct", "cmat", "value:any", OWN, doc="Each element is its owner's value.")
intrinsic("cmat_copy", "same", "matrix:cmat", OWN)
intrinsic("cmat_length", "i32", "matrix:cmat", OWN, doc="Elements per invocation. Only the type matters.")
intrinsic("cmat_extract", "any", "matrix:cmat index:i32", OWN | PER_INVOCATION)
intrinsic("cmat_insert", "same", "matrix:cmat index:i32 value:any", OWN)
intrinsic("cmat_unary_op", "cmat", "matrix:cmat", OWN, [ALU_OP], "Conversions of the element type too.")
intrinsic("cmat_binary_op", "same", "a:cmat b:same", OWN, [ALU_OP])
intrinsic("cmat_scalar_op", "same", "matrix:cmat value:any", OWN, [ALU_OP])
intrinsic("cmat_bitcast", "cmat", "matrix:cmat", OWN)

intrinsic("cmat_load", "cmat", f"{ADDRESS} stride:i32", READS | TOGETHER, [LAYOUT, *MEMORY], "The stride is in bytes.")
intrinsic("cmat_store", "none", f"{ADDRESS} stride:i32 matrix:cmat", WRITES | TOGETHER, [LAYOUT, *MEMORY])

SIGNED = mask("signed_mask", "Signed", "a b c result")
intrinsic("cmat_muladd", "cmat", "a:cmat b:cmat c:cmat", PURE | TOGETHER, [SIGNED, number("saturate", "bool")])

intrinsic("cmat_change_use", "cmat", "matrix:cmat", PURE | TOGETHER)
intrinsic("cmat_transpose", "cmat", "matrix:cmat", PURE | TOGETHER)
intrinsic(
    "cmat_part",
    "cmat",
    "matrix:cmat",
    PURE | TOGETHER,
    [number("first_row"), number("first_column")],
    "As much of the matrix, from that element on, as the result's type holds.",
)

# An invocation's slice of a matrix is words, each with as many elements as fit, the first lowest.
intrinsic("pack_word", "i32", "value:any", PURE, doc="From a vector of 32 bits.")
intrinsic("unpack_word", "any", "value:i32", PURE)

# A callback may read memory, so what its op may do is what its region does.
CALLING = TOGETHER | Trait.CALLBACK
intrinsic(
    "cmat_reduce",
    "cmat",
    "matrix:cmat",
    CALLING,
    [mask("reduction", "Reduction", "row column two_by_two")],
    "The region combines two elements.",
    regions=1,
)
intrinsic(
    "cmat_map",
    "cmat",
    "matrix:cmat...",
    CALLING,
    doc="The region's parameters are the row, the column and each matrix's element.",
    regions=1,
)

# A tensor layout and a view are ordinary values: i32 vectors with a component per dimension (a scalar for
# one), so that folding, hoisting and uniformity see through them. `clip` is (row offset, row span, column
# offset, column span). Without a view, or without its dimensions, the operands for them are undef.
TENSOR = (
    f"{ADDRESS} block_size:i32 dimension:i32 stride:i32 origin:i32 span:i32 clamp_value:i32 "
    "view_dimension:i32 view_stride:i32 clip:i32 matrix:cmat"
)
TENSOR_ATTRIBUTES = [
    choice("clamp_mode", "ClampMode", "undefined constant edge repeat mirror"),
    choice("view", "TensorView", "none permuted reshaped"),
    number("permutation"),  # four bits per dimension, the first lowest
    number("unit_size"),  # the bytes that a stride counts: an element's, or a block's
    *MEMORY,
]
intrinsic("cmat_load_tensor", "cmat", TENSOR, READS | TOGETHER, TENSOR_ATTRIBUTES, "Clipped elements keep `matrix`.")
intrinsic(
    "cmat_load_blocks",
    "cmat",
    TENSOR,
    READS | CALLING,
    TENSOR_ATTRIBUTES,
    "The region decodes an element from its block's offset from `base`, then the block's coordinate in each "
    "dimension, then the element's within the block.",
    regions=1,
)
intrinsic("cmat_store_tensor", "none", TENSOR, WRITES | TOGETHER, TENSOR_ATTRIBUTES)
