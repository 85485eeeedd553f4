"""Images and samplers, until they are lowered to memory accesses. A texel is a vector of four.

An array's layer is the last coordinate. Operands that an op's attributes leave unused are undef.
"""

from compiler.ir.memory_ops import ACCESS, BINDING, DESCRIPTOR, SET
from compiler.ir.table import PURE, READS, WRITES, choice, intrinsic, number

IMAGE = [
    choice("dimensionality", "Dimensionality", "one two three cube buffer"),
    number("arrayed", "bool"),
    number("image_format"),  # SPIR-V's; 0 leaves it to the descriptor
]
SIGNED_TEXEL = number("signed_texel", "bool")

intrinsic("descriptor", "i32", "index:i32", PURE, [DESCRIPTOR, SET, BINDING], "Names an image or a sampler.")

TEXEL = "image:i32 coordinate:i32 level:i32"
intrinsic("image_load", "any", TEXEL, READS, [*IMAGE, SIGNED_TEXEL, ACCESS], "Fetches too.")
intrinsic("image_store", "none", f"{TEXEL} value:any", WRITES, [*IMAGE, SIGNED_TEXEL, ACCESS])
intrinsic("image_texel_offset", "i32", TEXEL, PURE, IMAGE, "For atomics; past the limit outside the image.")
intrinsic("image_base", "i64", "image:i32", PURE)
intrinsic("image_limit", "i32", "image:i32", PURE)
intrinsic("image_size", "any", "image:i32 level:i32", PURE, IMAGE)
intrinsic("image_levels", "i32", "image:i32", PURE)
intrinsic(
    "image_sample",
    "any",
    "image:i32 sampler:i32 coordinate:f32 level:f32 gradient_x:f32 gradient_y:f32 texel_offset:i32 reference:f32",
    READS,
    [
        *IMAGE,
        SIGNED_TEXEL,
        choice("sampling", "Sampling", "level gradient gather"),
        number("gathered_component"),
        number("compares", "bool"),
    ],
)
