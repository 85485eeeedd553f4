"""Algebraic rewrites of scalar ALU ops, tried in order. Identities such as a + 0 come from the op table.

They aim at one normal form: constants on the right and outermost, so that the addresses of an unrolled loop
share a base, and shifts and masks for powers of two. In a condition, `type` is the result's Scalar.
"""

from compiler.opt.pattern import Computed, Node, Ops, Rule, Term, Variable

op = Ops()
a, b, c = Variable("a"), Variable("b"), Variable("c")
j, k = Variable("j", is_constant=True), Variable("k", is_constant=True)

# What a rule may change, and so the modes that forbid it.
SPECIALS = "Mode::keep_specials"
ROUNDING = "Mode::exact | Mode::keep_specials"

RULES: list[Rule] = []


def rule(pattern: Node, replacement: Term, condition: str = "", *, changes: str = "", no_wrap: bool = False) -> None:
    RULES.append(Rule(pattern, replacement, condition, changes, no_wrap))


POWER_OF_TWO = "std::has_single_bit(k->bits())"
LOG2 = Computed("std::countr_zero(k->bits())")
IS_BOOLEAN = "type == Scalar::boolean"

# Sums.
rule(op.isub(a, a), 0)
rule(op.isub(a, k), op.iadd(a, op.ineg(k)))
rule(op.isub(0, a), op.ineg(a))
rule(op.isub(op.iadd(a, b), a), b)
rule(op.isub(op.iadd(a, b), b), a)
rule(op.isub(a, op.iadd(a, b)), op.ineg(b))
rule(op.isub(op.iadd(a, k), b), op.iadd(op.isub(a, b), k))
rule(op.isub(a, op.iadd(b, k)), op.isub(op.isub(a, b), k))
rule(op.iadd(op.iadd(a, j), k), op.iadd(a, op.iadd(j, k)), no_wrap=True)
rule(op.iadd(op.isub(j, a), k), op.isub(op.iadd(j, k), a))
rule(op.iadd(op.iadd(a, k), b), op.iadd(op.iadd(a, b), k), no_wrap=True)
rule(op.iadd(op.isub(a, b), b), a)
rule(op.iadd(op.ineg(a), b), op.isub(b, a))
rule(op.ineg(op.ineg(a)), a)
# Coordinates put back together: a / n * n + a % n.
for join in (op.iadd, op.ior):
    rule(join(op.iand(a, j), op.iand(a, k)), op.iand(a, op.ior(j, k)), "(j->bits() & k->bits()) == 0")
rule(op.iadd(op.imul(op.udiv(a, b), b), op.umod(a, b)), a)

# Products and quotients.
rule(op.imul(a, 0), 0)
rule(op.imul(a, -1), op.ineg(a))
rule(op.imul(a, k), op.ishl(a, LOG2), POWER_OF_TWO, no_wrap=True)
rule(op.imul(op.imul(a, j), k), op.imul(a, op.imul(j, k)), no_wrap=True)
rule(op.imul(op.ishl(a, j), k), op.imul(a, op.ishl(k, j)), no_wrap=True)
rule(op.imul(op.iadd(a, j), k), op.iadd(op.imul(a, k), op.imul(j, k)), no_wrap=True)
rule(op.udiv(a, k), op.ushr(a, LOG2), POWER_OF_TWO)
rule(op.udiv(0, a), 0)
for remainder in (op.umod, op.irem, op.imod):
    rule(remainder(a, 1), 0)
rule(op.umod(a, k), op.iand(a, op.isub(k, 1)), POWER_OF_TWO)
rule(op.imod(a, k), op.iand(a, op.isub(k, 1)), f"{POWER_OF_TWO} && k->signed_value() > 0")

# Shifts.
for shift in (op.ishl, op.ushr, op.ishr):
    rule(shift(0, a), 0)
    rule(shift(shift(a, j), k), shift(a, op.iadd(j, k)), "j->bits() + k->bits() < bit_size(type)")
rule(op.ishl(op.iadd(a, j), k), op.iadd(op.ishl(a, k), op.ishl(j, k)), no_wrap=True)
rule(op.ishl(op.imul(a, j), k), op.imul(a, op.ishl(j, k)), no_wrap=True)
rule(
    op.ishl(op.ushr(op.iadd(a, c), j), k),
    op.iadd(op.ishl(op.ushr(a, j), k), op.ishl(op.ushr(c, j), k)),
    "c->is_constant() && (c->bits() & low_mask(j->bits())) == 0 && k->bits() >= j->bits()",
)
rule(op.ishl(op.ushr(a, k), k), op.iand(a, op.ishl(Computed("builder.constant(type, -1)"), k)))
rule(op.ushr(op.ishl(a, k), k), op.iand(a, op.ushr(Computed("builder.constant(type, -1)"), k)))
rule(op.ubitfield_extract(a, j, k), op.iand(op.ushr(a, j), Computed("low_mask(k->bits())")))

# Bits and logic.
rule(op.iand(a, 0), 0)
rule(op.ior(a, -1), -1)
rule(op.ixor(a, a), 0)
rule(op.ixor(a, -1), op.inot(a))
rule(op.inot(op.inot(a)), a)
rule(op.iand(op.inot(a), a), 0)
rule(op.ior(op.inot(a), a), -1)
for idempotent in (op.iand, op.ior, op.umin, op.umax, op.imin, op.imax):
    rule(idempotent(a, a), a)
for associative in (op.iand, op.ior, op.ixor, op.umin, op.umax, op.imin, op.imax):
    rule(associative(associative(a, j), k), associative(a, associative(j, k)))
rule(op.iand(op.ushr(op.iand(a, j), k), c), op.iand(op.ushr(a, k), op.iand(op.ushr(j, k), c)), "c->is_constant()")
rule(op.iand(op.iadd(a, j), k), op.iand(a, k), "(j->bits() & low_mask(std::bit_width(k->bits()))) == 0")
# Constant bits move outwards, so that the elements of a block share the arithmetic on its start.
for outer in (op.iand, op.ushr, op.ishl):
    rule(outer(op.ior(a, j), k), op.ior(outer(a, k), outer(j, k)))

# Comparisons.
for comparison, opposite in ((op.ieq, op.ine), (op.ilt, op.ige), (op.ult, op.uge), (op.feq, op.fneu)):
    rule(op.inot(comparison(a, b)), opposite(a, b))
    rule(op.inot(opposite(a, b)), comparison(a, b))
for holds, fails in ((op.ieq, op.ine), (op.ige, op.ilt), (op.uge, op.ult)):
    rule(holds(a, a), True)
    rule(fails(a, a), False)
rule(op.ult(a, 0), False)
rule(op.uge(a, 0), True)
rule(op.ine(a, 0), a, "a->type == Scalar::boolean")
rule(op.ieq(a, 1), a, "a->type == Scalar::boolean")
for equality in (op.ieq, op.ine):
    rule(equality(op.iadd(a, j), k), equality(a, op.isub(k, j)))
    rule(equality(op.select(a, j, k), c), op.select(a, equality(j, c), equality(k, c)), "c->is_constant()")

# Selects.
for scale in (op.ishl, op.imul):
    rule(scale(op.select(a, j, k), c), op.select(a, scale(j, c), scale(k, c)), "c->is_constant()")
rule(op.select(a, b, b), b)
rule(op.select(a, b, c), b, "c->is_undef()")
rule(op.select(a, b, c), c, "b->is_undef()")
rule(op.select(op.inot(a), b, c), op.select(a, c, b))
rule(op.select(a, b, False), op.iand(a, b), IS_BOOLEAN)
rule(op.select(a, b, a), op.iand(a, b))
rule(op.select(a, True, b), op.ior(a, b), IS_BOOLEAN)
rule(op.select(a, a, b), op.ior(a, b))
rule(op.select(a, False, b), op.iand(op.inot(a), b), IS_BOOLEAN)
rule(op.select(a, b, True), op.ior(op.inot(a), b), IS_BOOLEAN)
rule(op.select(a, op.select(a, b, Variable("d")), c), op.select(a, b, c))
rule(op.select(a, b, op.select(a, Variable("d"), c)), op.select(a, b, c))
for less, least, greatest in ((op.ult, op.umin, op.umax), (op.ilt, op.imin, op.imax)):
    rule(op.select(less(a, b), a, b), least(a, b))
    rule(op.select(less(a, b), b, a), greatest(a, b))

# Conversions.
rule(op.bitcast(op.bitcast(a)), op.bitcast(a))
rule(op.i2i(a), op.u2u(a), "bit_size(type) < a->type.bits()")
rule(op.u2u(op.u2u(a)), op.u2u(a), "args[0]->type.bits() >= std::min(bit_size(type), a->type.bits())")
rule(op.u2u(op.i2i(a)), op.i2i(a), "args[0]->type.bits() >= bit_size(type)")
rule(op.i2i(op.i2i(a)), op.i2i(a), "args[0]->type.bits() >= a->type.bits()")
rule(op.i2i(op.u2u(a)), op.u2u(a), "args[0]->type.bits() > a->type.bits()")
rule(op.u2u(op.u2u(a)), op.iand(a, Computed("low_mask(args[0]->type.bits())")), "a->type == type")
rule(op.u2u(op.pack64(a, b)), op.u2u(a))
rule(op.high32(op.pack64(a, b)), b)
rule(op.high32(op.u2u(a)), 0)
rule(op.pack64(op.u2u(a), op.high32(a)), a)
rule(op.pack64(a, 0), op.u2u(a))
rule(op.f2f(op.f2f(a)), op.f2f(a), "args[0]->type.bits() >= 32 && args[0]->type.bits() > a->type.bits()")

# Floats.
rule(op.fneg(op.fneg(a)), a)
rule(op.fabs(op.fneg(a)), op.fabs(a))
rule(op.fabs(op.fabs(a)), op.fabs(a))
rule(op.fadd(a, 0.0), a, changes=SPECIALS)
rule(op.fadd(op.fneg(a), b), op.fsub(b, a))
rule(op.fsub(a, op.fneg(b)), op.fadd(a, b))
rule(op.fsub(a, k), op.fadd(a, op.fneg(k)))
rule(op.fmul(a, -1.0), op.fneg(a))
rule(op.fmul(op.fneg(a), k), op.fmul(a, op.fneg(k)))
rule(op.ffma(a, 1.0, b), op.fadd(a, b))
# What is left of an unsigned conversion once its high half is known to be zero.
rule(op.ffma(j, k, op.i2f(a)), op.i2f(a), "j->bits() == 0 && std::isfinite(k->float_value())")
rule(op.ffma(a, b, 0.0), op.fmul(a, b), changes=SPECIALS)
rule(op.fpow(a, 1.0), a, changes=ROUNDING)
rule(op.fpow(a, 2.0), op.fmul(a, a), changes=ROUNDING)
rule(op.fpow(a, 3.0), op.fmul(op.fmul(a, a), a), changes=ROUNDING)
rule(op.fpow(a, 0.5), op.fsqrt(a), changes=ROUNDING)
rule(op.fpow(2.0, a), op.fexp2(a), changes=ROUNDING)
