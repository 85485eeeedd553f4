"""Component-wise ops. Where a doc says "unspecified", `fold` is only one of the allowed values."""

from compiler.ir.table import COMMUTATIVE, EXPENSIVE, alu

# Integers. Signedness belongs to the op.
alu("iadd", "same", "integer same", "a + b", COMMUTATIVE, identity="0")
alu("isub", "same", "integer same", "a - b", identity="0")
alu("imul", "same", "integer same", "a * b", COMMUTATIVE, identity="1")
alu("ineg", "same", "integer", "0 - a")
alu("iabs", "same", "integer", "sa < 0 ? 0 - a : a")
alu("isign", "same", "integer", "(sa > 0) - (sa < 0)")
alu("umul_high", "same", "integer same", "UnsignedWide{a} * b >> bits", COMMUTATIVE)
alu("imul_high", "same", "integer same", "SignedWide{sa} * sb >> bits", COMMUTATIVE)
alu("uadd_sat", "same", "integer same", "std::min<UnsignedWide>(UnsignedWide{a} + b, low_mask(bits))", COMMUTATIVE)
alu("iadd_sat", "same", "integer same", "saturate_signed(SignedWide{sa} + sb, bits)", COMMUTATIVE)
alu("umin", "same", "integer same", "std::min(a, b)", COMMUTATIVE, identity="low_mask(bits)")
alu("umax", "same", "integer same", "std::max(a, b)", COMMUTATIVE, identity="0")
alu("imin", "same", "integer same", "std::min(sa, sb)", COMMUTATIVE, identity="low_mask(bits - 1)")
alu("imax", "same", "integer same", "std::max(sa, sb)", COMMUTATIVE, identity="~low_mask(bits - 1)")

NO_TRAP = "Unspecified, and no trap, on division by zero or overflow."
alu("udiv", "same", "integer same", "b != 0 ? a / b : 0", EXPENSIVE, identity="1", doc=NO_TRAP)
alu("umod", "same", "integer same", "b != 0 ? a % b : 0", EXPENSIVE)
alu("idiv", "same", "integer same", "sb != 0 ? SignedWide{sa} / sb : 0", EXPENSIVE, identity="1")
alu("irem", "same", "integer same", "sb != 0 ? SignedWide{sa} % sb : 0", EXPENSIVE, doc="Has a's sign.")
alu("imod", "same", "integer same", "sb != 0 ? (SignedWide{sa} % sb + sb) % sb : 0", EXPENSIVE, doc="Has b's sign.")

# Bits: on integers and booleans alike.
alu("iand", "same", "bits same", "a & b", COMMUTATIVE, identity="low_mask(bits)")
alu("ior", "same", "bits same", "a | b", COMMUTATIVE, identity="0")
alu("ixor", "same", "bits same", "a ^ b", COMMUTATIVE, identity="0")
alu("inot", "same", "bits", "~a")

alu("ishl", "same", "integer i32", "a << b % bits", identity="0", doc="Unspecified for b >= bits, like all shifts.")
alu("ushr", "same", "integer i32", "a >> b % bits", identity="0")
alu("ishr", "same", "integer i32", "sa >> b % bits", identity="0")
alu("bit_count", "i32", "integer", "std::popcount(a)")
alu("bit_reverse", "same", "integer", "reverse_bits(a, bits)")
alu("find_lsb", "i32", "integer", "a != 0 ? std::countr_zero(a) : -1")
alu("ufind_msb", "i32", "integer", "63 - std::countl_zero(a)")
alu("ifind_msb", "i32", "integer", "63 - std::countl_zero(static_cast<uint64_t>(sa < 0 ? ~sa : sa))")
alu("ubitfield_extract", "same", "integer i32 i32", "a >> b % bits & low_mask(c)", doc="c bits from bit b.")
alu("ibitfield_extract", "same", "integer i32 i32", "c != 0 && c <= bits ? sign_extend(a >> b % bits, c) : 0")
alu(
    "bitfield_insert",
    "same",
    "integer same i32 i32",
    "a ^ ((a ^ b << c % bits) & low_mask(d) << c % bits)",
    doc="a with d bits of b at bit c.",
)

# Comparisons. The others are these with operands swapped or the result inverted.
alu("ieq", "boolean", "bits same", "a == b", COMMUTATIVE)
alu("ine", "boolean", "bits same", "a != b", COMMUTATIVE)
alu("ilt", "boolean", "integer same", "sa < sb")
alu("ige", "boolean", "integer same", "sa >= sb")
alu("ult", "boolean", "integer same", "a < b")
alu("uge", "boolean", "integer same", "a >= b")
alu("feq", "boolean", "floating same", "a == b", COMMUTATIVE)
alu("fneu", "boolean", "floating same", "a != b", COMMUTATIVE, doc="True if either is NaN.")
alu("flt", "boolean", "floating same", "a < b")
alu("fge", "boolean", "floating same", "a >= b")
alu("select", "same", "boolean any same", "a ? b : c", doc="Also chooses between cooperative matrices.")

# Floats round to nearest even and keep denormals.
alu("fadd", "same", "floating same", "a + b", COMMUTATIVE, identity="-0.0")
alu("fsub", "same", "floating same", "a - b", identity="0.0")
alu("fmul", "same", "floating same", "a * b", COMMUTATIVE, identity="1.0")
alu("ffma", "same", "floating same same", "fused_multiply_add(a, b, c, bits)", COMMUTATIVE)
alu("fneg", "same", "floating", "-a")
alu("fabs", "same", "floating", "std::fabs(a)")
alu("fsign", "same", "floating", "a > 0 ? 1.0 : a < 0 ? -1.0 : 0.0")
NAN_LOSES = "With Mode::keep_specials a NaN loses to a number; without, the result for a NaN is unspecified."
alu("fmin", "same", "floating same", "std::fmin(a, b)", COMMUTATIVE, identity="HUGE_VAL", doc=NAN_LOSES)
alu("fmax", "same", "floating same", "std::fmax(a, b)", COMMUTATIVE, identity="-HUGE_VAL")
alu("ffloor", "same", "floating", "std::floor(a)")
alu("fceil", "same", "floating", "std::ceil(a)")
alu("ftrunc", "same", "floating", "std::trunc(a)")
alu("fround_even", "same", "floating", "std::nearbyint(a)")
alu("ffract", "same", "floating", "a - std::floor(a)")
alu("fldexp", "same", "floating i32", "std::ldexp(a, static_cast<int>(sb))")
alu("frexp_mantissa", "same", "floating", "split_exponent(a).first")
alu("frexp_exponent", "i32", "floating", "split_exponent(a).second")
alu("fquantize16", "same", "floating", "quantize_to_f16(a)", doc="Rounds to f16, flushing its denormals.")

# Approximations: as precise as Vulkan requires, at least.
alu("fdiv", "same", "floating same", "a / b", EXPENSIVE, identity="1.0")
alu("frem", "same", "floating same", "std::fmod(a, b)", EXPENSIVE, doc="Has a's sign.")
alu("fmod", "same", "floating same", "a - b * std::floor(a / b)", EXPENSIVE, doc="Has b's sign.")
alu("frcp", "same", "floating", "1 / a", EXPENSIVE)
alu("frsq", "same", "floating", "1 / std::sqrt(a)", EXPENSIVE)
for function in "sqrt exp exp2 log log2 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split():
    alu(f"f{function}", "same", "floating", f"std::{function}(a)", EXPENSIVE)
for function in ("pow", "atan2"):
    alu(f"f{function}", "same", "floating same", f"std::{function}(a, b)", EXPENSIVE)

# Conversions. The builder takes the result's element type.
alu("u2u", "integer", "integer", "a", doc="Truncates or extends with zeros.")
alu("i2i", "integer", "integer", "sa", doc="Truncates or extends with the sign.")
alu("u2f", "floating", "integer", "to_double(a, result)")
alu("i2f", "floating", "integer", "to_double(sa, result)")
alu(
    "f2u",
    "integer",
    "floating",
    "a > low_mask(bit_size(result)) ? -1 : truncate_to_integer(std::fmax(a, 0.0))",
    doc="Unspecified out of range, as is f2i.",
)
alu("f2i", "integer", "floating", "truncate_to_integer(a)")
alu("f2f", "floating", "floating", "a")
alu("f2f_rtz", "floating", "floating", "round_to(result, a, Rounding::toward_zero, false)")
alu("f2f_sat", "floating", "floating", "round_to(result, a, Rounding::nearest_even, true)", doc="Stays finite.")
alu("bitcast", "any", "any", "a", doc="Between types of one width; Builder::reinterpret does the rest.")
alu("pack64", "i64", "i32 i32", "a | b << 32", doc="From the low and the high half.")
alu("high32", "i32", "i64", "a >> 32", doc="The low half is a u2u.")

# Dot products of packed words, added to c.
alu("dot4_uu", "i32", "i32 i32 i32", "c + dot_packed(a, false, b, false, 8)", COMMUTATIVE)
alu("dot4_ss", "i32", "i32 i32 i32", "c + dot_packed(a, true, b, true, 8)", COMMUTATIVE)
alu("dot4_su", "i32", "i32 i32 i32", "c + dot_packed(a, true, b, false, 8)", doc="a is signed, b unsigned.")
alu("dot2_ss", "i32", "i32 i32 i32", "c + dot_packed(a, true, b, true, 16)", COMMUTATIVE)
alu("dot2_bf16", "f32", "i32 i32 f32", "dot_bfloat16(a, b, c)", COMMUTATIVE, doc="May flush denormals.")
