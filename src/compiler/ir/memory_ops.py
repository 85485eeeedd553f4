"""Memory, descriptors and barriers.

An access touches base + offset, with the offset unsigned. Where `enable` is false, or a component would
end past `limit`, it reads zero and writes nothing; the whole access may fail with one of its components.
In every space but `global`, the base counts from the start of that space.
"""

from compiler.ir.core_ops import ALU_OP, SCOPE
from compiler.ir.table import ADDRESS, CONVERGENT, PER_INVOCATION, PURE, READS, WRITES, choice, intrinsic, mask, number

SPACE = choice("space", "Space", "global shared local argument")
# What base + offset is a multiple of.
ALIGN = number("align")
# read_only: nothing writes it during the dispatch. coherent: other workgroups' writes must be seen.
# ordered: volatile or atomic, so it happens whole, once, and in its place.
# piecewise: made of several accesses, so each component fails only by itself.
ACCESS = mask("access", "Access", "read_only coherent ordered streaming piecewise", default="Access::none")
MEMORY = [SPACE, ALIGN, ACCESS]
LAYOUT = choice("layout", "Major", "row column")

VARIABLE = number("variable")
intrinsic("variable_base", "i64", "", PURE, [VARIABLE], "Of Shader::variables[variable].")
intrinsic("declare", "none", "", WRITES, [VARIABLE], "Starts a local variable's life, which ends with the region.")
intrinsic("push_constant_base", "i64", "", PURE, doc="In the argument space.")
BYTE_OFFSET = number("byte_offset")
intrinsic("constant_base", "i64", "", PURE, [BYTE_OFFSET], "In Shader::constant_data, which is global memory.")

DESCRIPTOR = choice("descriptor_kind", "DescriptorKind", "buffer image sampler report_buffer")
SET, BINDING = number("set"), number("binding")
intrinsic(
    "descriptor_read",
    "any",
    "index:i32",
    PURE,
    [DESCRIPTOR, SET, BINDING, BYTE_OFFSET],
    "A field of a descriptor, such as BufferDescriptor::address.",
)

intrinsic(
    "load",
    "any",
    ADDRESS,
    READS,
    MEMORY,
    "A scalar or a vector. Only the local space holds booleans (4 bytes each) and cooperative matrices.",
)
intrinsic("store", "none", f"{ADDRESS} value:any", WRITES, MEMORY)
intrinsic("matrix_load", "matrix", f"{ADDRESS} stride:i32", READS, [LAYOUT, *MEMORY])
intrinsic("matrix_store", "none", f"{ADDRESS} stride:i32 value:matrix", WRITES, [LAYOUT, *MEMORY])

# Atomics are relaxed and give the old value. Their ordering is a fence before or after.
ATOMIC = WRITES | PER_INVOCATION
intrinsic("atomic", "any", f"{ADDRESS} value:any", ATOMIC, [ALU_OP, SPACE, SCOPE])
intrinsic("atomic_exchange", "any", f"{ADDRESS} value:any", ATOMIC, [SPACE, SCOPE])
intrinsic("atomic_compare_exchange", "any", f"{ADDRESS} expected:any value:any", ATOMIC, [SPACE, SCOPE])

ORDERS = mask("orders", "Orders", "global shared")
intrinsic("fence", "none", "", WRITES, [SCOPE, ORDERS], "Acquires and releases.")
intrinsic(
    "barrier",
    "none",
    "",
    WRITES | CONVERGENT,
    [SCOPE, ORDERS],
    "Waits for the scope's invocations that have not returned, and is a fence of that scope.",
)
