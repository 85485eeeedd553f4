"""Values, control flow, vectors, ordinary matrices and system values."""

from compiler.ir.table import CONVERGENT, PER_INVOCATION, PURE, READS, WRITES, Trait, choice, intrinsic, number

INDEX = number("index")
ALU_OP = number("alu_op", "Op")
SCOPE = choice("scope", "Scope", "invocation subgroup workgroup device")

# These four stand in no region.
intrinsic("constant", "any", "", PURE, doc="A scalar. Each is made once, so equal constants are one Value.")
intrinsic("undef", "any", "", PURE, doc="Any value that suits the compiler.")
intrinsic("param", "any", "", PURE, [INDEX], "What a construct passes into its region.")
intrinsic("result", "any", "", PURE, [INDEX], "What the breaks to a construct pass out of it.")

UNROLL = choice("unroll", "Unroll", "automatic always never")
intrinsic("function", "none", "", Trait.NONE, regions=1, doc="Breaking from it returns.")
intrinsic("call", "none", "value:any...", WRITES | Trait.CONSTRUCT, [INDEX], "Of Shader::functions[index].")
intrinsic("if", "none", "condition:boolean", Trait.NONE, regions=2)
intrinsic("scope", "none", "", Trait.NONE, regions=1, doc="Runs once: something to break from.")
intrinsic("loop", "none", "value:any...", Trait.NONE, [UNROLL], "Its operands are the first parameters.", regions=1)
intrinsic(
    "collective",
    "none",
    "",
    CONVERGENT | WRITES,
    [SCOPE],
    "Runs once for a whole subgroup or workgroup, on all of the machine's native lanes, ordered like a "
    "barrier of that scope. Inside, subgroup_invocation and subgroup ops refer to those lanes, and an outer "
    "value is that of the scope's first active invocation. It has no results, and no jump leaves it.",
    regions=1,
)
intrinsic("break", "none", "value:any...", Trait.JUMP, doc="Leaves its target, where invocations reconverge.")
intrinsic("continue", "none", "value:any...", Trait.JUMP, doc="Starts its target loop's next iteration.")

intrinsic("vec", "any", "value:any...", PURE, doc="A vector of scalars.")
intrinsic("extract", "any", "value:any", PURE, [INDEX], "A vector's component, or a matrix's column.")

intrinsic(
    "matrix",
    "matrix",
    "value:any...",
    PURE,
    doc="From its columns, from its elements column by column, or from one scalar for every element.",
)
intrinsic("matrix_multiply", "any", "a:any b:any", PURE, doc="A vector is a row as a, a column as b.")
intrinsic("matrix_outer_product", "matrix", "a:any b:any", PURE)
intrinsic("matrix_transpose", "matrix", "value:matrix", PURE)
intrinsic("matrix_determinant", "any", "value:matrix", PURE)
intrinsic("matrix_inverse", "same", "value:matrix", PURE)

# A workgroup's size is known, so the other built-in IDs are arithmetic on these.
AXIS = number("axis")
intrinsic("workgroup_id", "i32", "", PURE, [AXIS], "Counts from the dispatch's base until arguments are lowered.")
intrinsic("workgroup_count", "i32", "", PURE, [AXIS])
intrinsic("local_invocation_index", "i32", "", PURE | PER_INVOCATION)
intrinsic("subgroup_invocation", "i32", "", PURE | PER_INVOCATION, doc="local_invocation_index % subgroup size.")
intrinsic("subgroup_id", "i32", "", PURE, doc="local_invocation_index / subgroup size.")
intrinsic("subgroup_count", "i32", "", PURE)
PROCESSOR = choice("processor_value", "ProcessorValue", "sm_id sm_count warp_id warps_per_sm")
intrinsic("processor_info", "i32", "", READS, [PROCESSOR])
intrinsic("clock", "i64", "", WRITES, [SCOPE])
intrinsic("debug_print", "none", "value:any...", WRITES, [INDEX], "The format is Shader::strings[index].")
