"""IR ops for Hopper's tensor cores and asynchronous copies. A tile is named by its address in shared memory."""

from compiler.ir.cmat_ops import SIGNED
from compiler.ir.memory_ops import LAYOUT, SPACE
from compiler.ir.table import ADDRESS, CONVERGENT, PURE, READS, WRITES, Trait, choice, intrinsic, mask, number

IN_ORDER = WRITES | CONVERGENT
# Which factors' tiles have lines along M or N, and not along K.
ACROSS_DEPTH = mask("across_depth", "Factor", "a b")
PENDING = number("pending")

# On whole matrices: staging makes these, and slicing removes them.
ON_MATRICES = IN_ORDER | Trait.COOPERATIVE
intrinsic("sm90_tile_store", "none", "tile:i32 matrix:cmat", ON_MATRICES, [LAYOUT, number("swizzle")])
intrinsic(
    "sm90_tile_multiply",
    "cmat",
    "a:cmat b:cmat c:cmat a_tile:i32 b_tile:i32",
    ON_MATRICES,
    [SIGNED, ACROSS_DEPTH, number("in_flight", "bool")],
    "A factor with a tile gives only its type. A result in flight may only be another's c, or be awaited.",
)
intrinsic("sm90_tile_await", "same", "matrix:cmat", ON_MATRICES)

# On words. A fragment is eight lines of 16 bytes, with a word in each lane.
FACTORS = choice("factors", "Factors", "f16 bf16 e4m3 e5m2 i8")
TRANSPOSED = number("transposed", "bool")
intrinsic(
    "sm90_warp_multiply",
    "same",
    "c:any a:i32 b:i32",
    PURE | CONVERGENT | Trait.PER_INVOCATION,
    [FACTORS, SIGNED],
    "16 by 8 results. With floating-point factors, an i32 holds two f16 sums.",
)
intrinsic(
    "sm90_load_fragments",
    "integer",
    ADDRESS,
    READS | CONVERGENT | Trait.PER_INVOCATION,
    [SPACE, TRANSPOSED],
    "Lane 8 * i + j gives the address of line j of fragment i.",
)
intrinsic("sm90_store_fragments", "none", f"{ADDRESS} value:i32", IN_ORDER, [SPACE, TRANSPOSED])
intrinsic("sm90_transpose_fragment", "i32", "value:i32", PURE | CONVERGENT | Trait.PER_INVOCATION)

intrinsic(
    "sm90_copy",
    "none",
    f"{ADDRESS} tile_base:i64 tile:i32",
    WRITES,
    [SPACE],
    "Starts to copy 16 bytes to shared memory; zeros if it is not enabled.",
)
intrinsic("sm90_prefetch", "none", "base:i64", WRITES, doc="Into the cache. Any address will do.")
intrinsic("sm90_per_warp", "same", "value:integer", PURE, doc="A uniform value, in uniform registers.")
intrinsic("sm90_copy_commit", "none", "", IN_ORDER, doc="Closes a group of copies.")
intrinsic("sm90_copy_wait", "none", "", IN_ORDER, [PENDING], "For all but the latest so many groups.")
intrinsic("sm90_publish", "none", "", IN_ORDER, doc="Shows earlier shared stores to the tensor cores.")

# A warpgroup's multiplies own their registers from an acquire to a release.
OWNING = IN_ORDER | Trait.PER_INVOCATION
intrinsic("sm90_group_acquire", "same", "value:any", OWNING)
intrinsic(
    "sm90_group_multiply",
    "same",
    "c:any a:i32 descriptors:i32",
    OWNING,
    [FACTORS, SIGNED, ACROSS_DEPTH, number("commits", "bool")],
    "64 rows, 32 bytes deep. An undefined c is zero; with an undefined a, A is the first descriptor's.",
)
intrinsic("sm90_group_wait", "none", "", IN_ORDER, [PENDING], "For all but the latest so many commits.")
intrinsic("sm90_group_release", "same", "c:any a:i32", OWNING, doc="Waits for every multiply.")
