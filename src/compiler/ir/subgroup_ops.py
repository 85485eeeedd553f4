"""Operations across a subgroup's active invocations. A ballot is an i32x4."""

from compiler.ir.core_ops import ALU_OP
from compiler.ir.table import CONVERGENT, PER_INVOCATION, PURE, SUBGROUP_UNIFORM, choice, intrinsic, number

ACROSS = PURE | CONVERGENT
TO_ALL = ACROSS | SUBGROUP_UNIFORM
TO_EACH = ACROSS | PER_INVOCATION
# 0 is the whole subgroup.
CLUSTER = number("cluster_size", default="0")
RELATION = choice("relation", "Relation", "all eq lt le gt ge")

intrinsic("elect", "boolean", "", TO_EACH)
intrinsic("first_invocation", "i32", "", TO_ALL)
intrinsic("last_invocation", "i32", "", TO_ALL)
intrinsic("active_count", "i32", "", TO_ALL)

intrinsic("vote_any", "boolean", "value:boolean", TO_ALL)
intrinsic("vote_all", "boolean", "value:boolean", TO_ALL)
intrinsic("vote_equal", "boolean", "value:any", TO_ALL, doc="Compares floats as floats.")
intrinsic("quad_any", "boolean", "value:boolean", TO_EACH)
intrinsic("quad_all", "boolean", "value:boolean", TO_EACH)

intrinsic("ballot", "any", "value:boolean", TO_ALL)
intrinsic("ballot_word", "i32", "value:boolean", TO_ALL, [number("word")], "32 invocations of a ballot.")
intrinsic("inverse_ballot", "boolean", "value:i32", PURE | PER_INVOCATION)
intrinsic("ballot_bit", "boolean", "value:i32 index:i32", PURE)
intrinsic("ballot_count", "i32", "value:i32", PURE | PER_INVOCATION, [RELATION], "Of the bits in subgroup_mask.")
intrinsic("ballot_find_lsb", "i32", "value:i32", PURE)
intrinsic("ballot_find_msb", "i32", "value:i32", PURE)
intrinsic("subgroup_mask", "any", "", PURE | PER_INVOCATION, [RELATION], "Invocations so related to this one.")

# Reading an inactive invocation, or one outside the subgroup, gives an unspecified value.
intrinsic("read_first", "same", "value:any", TO_ALL)
intrinsic("read_invocation", "same", "value:any index:i32", TO_ALL, doc="The index is uniform.")
intrinsic("shuffle", "same", "value:any index:i32", ACROSS)
intrinsic("shuffle_xor", "same", "value:any index:i32", ACROSS)
intrinsic("shuffle_up", "same", "value:any index:i32", ACROSS)
intrinsic("shuffle_down", "same", "value:any index:i32", ACROSS)
intrinsic("rotate", "same", "value:any index:i32", ACROSS, [CLUSTER])
intrinsic("quad_broadcast", "same", "value:any index:i32", ACROSS, doc="A quad swap is a shuffle_xor.")

intrinsic("reduce", "same", "value:any", TO_ALL, [ALU_OP])
intrinsic("clustered_reduce", "same", "value:any", TO_EACH, [ALU_OP, CLUSTER])
intrinsic("inclusive_scan", "same", "value:any", TO_EACH, [ALU_OP])
intrinsic("exclusive_scan", "same", "value:any", TO_EACH, [ALU_OP])
