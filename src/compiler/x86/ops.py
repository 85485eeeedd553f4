"""IR ops that only the x86 back end's own passes make."""

from compiler.ir.memory_ops import SPACE
from compiler.ir.table import PURE, intrinsic

intrinsic("space_base", "i64", "", PURE, [SPACE], "The global address at which the space starts.")
intrinsic("zeros_base", "i64", "", PURE, doc="The global address of 64 bytes that read as zero.")
intrinsic("sink_base", "i64", "", PURE, doc="The global address of 64 bytes that nothing reads.")
