"""The ops of SIMD form (see simd.h), on W lanes that are all active."""

from compiler.ir.core_ops import ALU_OP, SCOPE
from compiler.ir.memory_ops import ALIGN, MEMORY, SPACE
from compiler.ir.table import ADDRESS, PER_INVOCATION, PURE, READS, WRITES, Trait, intrinsic, number

intrinsic("run_length", "i32", "", PURE, doc="How many workgroups to run along x, from workgroup_id on.")
intrinsic("unlikely", "none", "", WRITES, doc="Does nothing. The region that it starts seldom runs.")

VARYING = PURE | PER_INVOCATION
intrinsic("lanes", "any", "value:any...", VARYING, doc="A constant vector: one constant for each lane.")
intrinsic("permute", "same", "value:any index:i32", VARYING, doc="Lane index % W. Not for booleans.")
intrinsic("permute2", "same", "a:any b:same index:i32", VARYING, doc="Lane index % 2W of a, then b.")
intrinsic("mask_lanes", "boolean", "value:i32", VARYING, doc="Lane i is bit i of a uniform value.")

# These give uniform values.
intrinsic("read_lane", "same", "value:any index:i32", PURE, doc="Uniform index, modulo W. Not for booleans.")
intrinsic("lane_mask", "i32", "value:boolean", PURE, doc="Bit i is lane i; the bits from W up are 0.")
intrinsic("any_lane", "boolean", "value:boolean", PURE)
intrinsic("all_lanes", "boolean", "value:boolean", PURE)

# Base, offset and limit are uniform, and the data is a scalar of 8 to 64 bits. Lane i makes the access at
# offset + i * size, modulo 2^32, with its own `enable` and its own test against the limit.
intrinsic("load_lanes", "any", ADDRESS, READS | PER_INVOCATION, MEMORY)
intrinsic("store_lanes", "none", f"{ADDRESS} value:any", WRITES, MEMORY)

# Every operand is uniform, and they happen once, not once for each lane.
ONCE = WRITES | Trait.SUBGROUP_UNIFORM
intrinsic("uniform_atomic", "any", f"{ADDRESS} value:any", ONCE, [ALU_OP, SPACE, SCOPE])
intrinsic("uniform_exchange", "any", f"{ADDRESS} value:any", ONCE, [SPACE, SCOPE])
intrinsic("uniform_compare_exchange", "any", f"{ADDRESS} expected:any value:any", ONCE, [SPACE, SCOPE])

# The rest exist only between the passes of simd/.
intrinsic("slice_start", "i32", "", PURE, [SCOPE, ALIGN], "The index in the scope of the first of `align` lanes.")
intrinsic(
    "interleave",
    "none",
    "",
    WRITES | Trait.CONVERGENT,
    [number("slices")],
    "Asks that so many slices take turns at each instruction from here on in the region or phase.",
)
intrinsic("workgroup_any", "boolean", "value:boolean", PURE)
intrinsic(
    "first_where",
    "same",
    "value:any condition:boolean",
    PURE | Trait.CONVERGENT,
    [SCOPE],
    "The value in the scope's first active invocation that meets the condition.",
)
