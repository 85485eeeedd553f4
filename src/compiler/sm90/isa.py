"""The SM90 instructions that Tessera uses. Encoder, decoder, printer and operand constraints come from here.

A row has only the operands that we use; the hardware's other operands are constant bits of it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from compiler.sm90.fields import (
    Choice,
    Form,
    Modifier,
    Row,
    Size,
    Slot,
    Source,
    bits,
    choice,
    constant,
    flag,
    gpr,
    immediate,
    offset,
    predicate,
    predicate_result,
    size_by,
    ugpr,
    uniform,
)

ROWS: list[Row] = []

# An operand: one slot, or one for each kind that it may have.
Operand = Slot | tuple[Slot, ...]
Spelling = Sequence[str | Modifier]


def add(name: str, unit: str, spelling: Spelling, results: int, forms: list[Form], operands: str = "") -> Row:
    """`spelling` is the mnemonic and its suffixes. Modifiers after a "|" are shown among the operands."""
    modifiers = [part for part in spelling if isinstance(part, Modifier)]
    shown = spelling[: spelling.index("|")] if "|" in spelling else spelling
    mnemonic = "".join(part if isinstance(part, str) else f"%{modifiers.index(part)}" for part in shown)
    operands = operands or ", ".join(f"${index}" for index in range(len(forms[0].slots)))
    ROWS.append(Row(name, unit, f"{mnemonic} {operands}".strip(), modifiers, results, forms))
    return ROWS[-1]


def op(
    name: str,
    unit: str,
    fixed: int,
    spelling: Spelling,
    results: Sequence[Slot] = (),
    sources: Sequence[Operand] = (),
    operands: str = "",
    effects: str = "",
    min_stall: int = 1,
    is_uniform: bool = False,
) -> None:
    """An instruction with a form for each combination of its sources' kinds."""
    kinds = [source if isinstance(source, tuple) else (source,) for source in sources]
    forms = [Form(fixed, (*results, *slots)) for slots in product(*kinds)]
    row = add(name, unit, spelling, len(results), forms, operands)
    row.effects, row.min_stall, row.is_uniform = effects.split(), min_stall, is_uniform


# Bits 9 to 11 of an ALU opcode say which source is flexible, and of what kind.
SECOND_FLEXIBLE = {"gpr": 1, "immediate": 4, "constant": 5, "ugpr": 6}
THIRD_FLEXIBLE = {"immediate": 2, "constant": 3, "ugpr": 7}


def alu_sources(layout: str, sources: Sequence[Source]) -> list[tuple[int, list[Slot]]]:
    """`layout` names the hardware sources in use. In "ab|c" the second is b if a register and c if not."""
    first = [sources[0].first()] if "a" in layout else []
    b = sources[len(first)]
    if layout in ("b", "ab"):
        return [(form, [*first, b.flexible(kind)]) for kind, form in SECOND_FLEXIBLE.items()]
    if layout in ("ab|c", "ac"):
        in_register = b.last() if layout == "ac" else b.flexible("gpr")
        others = [(form, [*first, b.flexible(kind)]) for kind, form in THIRD_FLEXIBLE.items()]
        return [(1, [*first, in_register]), *others]
    c = sources[-1]
    second = [(form, [*first, b.flexible(kind), c.last()]) for kind, form in SECOND_FLEXIBLE.items()]
    return second + [(form, [*first, b.last(), c.flexible(kind)]) for kind, form in THIRD_FLEXIBLE.items()]


def alu(
    name: str,
    unit: str,
    fixed: int,
    spelling: Spelling,
    results: Sequence[Slot],
    layout: str,
    sources: Sequence[Source],
    more: Sequence[Slot] = (),
    operands: str = "",
    without: Sequence[int] = (),
    twin: int = 0,
) -> None:
    """An ALU instruction, less the forms in `without`. `twin` is its opcode on the uniform datapath."""
    forms = [
        Form(fixed | bits(9, form), (*results, *slots, *more))
        for form, slots in alu_sources(layout, sources)
        if form not in without
    ]
    row = add(name, unit, spelling, len(results), forms, operands)
    if not twin:
        return
    # An unused third source is RZ, which is URZ in its low six bits.
    changed = (fixed & 0x1FF ^ twin) | (bits(70, 3) if fixed & NO_C == NO_C else 0) | bits(91, 1)
    twin_forms = [
        Form(form.fixed ^ changed, tuple(uniform(slot) for slot in form.slots))
        for form in forms
        if form.fixed >> 9 & 7 in (1, 2, 4)
    ]
    operands = operands.replace("PT", "UPT").replace("RZ", "URZ")
    row.uniform_twin = "u" + name
    add("u" + name, "uniform", ["U", *spelling], len(results), twin_forms, operands).is_uniform = True


# The table is laid out by hand.
# fmt: off

# Operands.

D, D64 = gpr(16), gpr(16, 2)
PD, PS = predicate_result(81), predicate(87)
INT, NEGATABLE, INVERTIBLE = Source(), Source(negate=True), Source("inverted", negate=True)
INT64 = Source(size=2)
F32 = Source("f32", negate=True, absolute=True)
F64 = Source("f64", negate=True, absolute=True, size=2)
PAIR = Source("pair", negate=True, absolute=True, select=True)

NO_D, NO_A, NO_C = bits(16, 0xFF), bits(24, 0xFF), bits(64, 0xFF)
NO_PD, NO_PD2 = bits(81, 7), bits(84, 7)
TRUE_PS, FALSE_PS, FALSE_PS2 = bits(87, 7), bits(87, 0xF), bits(77, 0xF)

# Modifiers.

FTZ = flag("ftz", 80, ".FTZ")
SATURATE = flag("saturate", 77, ".SAT")
SIGNED = flag("is_signed", 73, "", ".U32")
HIGH = flag("high", 80, ".HI")
WRAP = flag("wrap", 75, ".W")
ROUND = choice("Round", 78, "rn= RM RP RZ")
TO_INTEGRAL = choice("Integral", 78, "nearest= FLOOR CEIL TRUNC")
COMBINE = choice("Combine", 74, "all=AND any=OR odd=XOR")
INT_COMPARE = choice("IntCompare", 76, "- LT EQ LE GT NE GE")
FLOAT_COMPARE = choice("FloatCompare", 76, "- LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU")

# Moves and integer arithmetic.

alu("mov", "alu", 0x002 | bits(72, 0xF), ["MOV"], [D], "b", [INT])
ROWS[-1].uniform_twin = "umov"
UMOV_SOURCE = (replace(ugpr(32), fixed=0xC00 | bits(91, 1)), replace(immediate(32, 32), fixed=0x800))
op("umov", "uniform_move", 0x082, ["UMOV"], [ugpr(16)], [UMOV_SOURCE], is_uniform=True)
op("r2ur", "to_uniform", 0x2CA | NO_PD, ["R2UR"], [ugpr(16)], [gpr(24)], effects="convergent")
alu("sel", "alu", 0x007, ["SEL"], [D], "ab", [INT, INT], [PS], twin=0x087)
alu("prmt", "alu", 0x016, ["PRMT"], [D], "abc", [INT] * 3, without=[2], twin=0x096)

IADD3 = 0x010 | NO_PD2 | FALSE_PS2
ONLY_SECOND = tuple(THIRD_FLEXIBLE.values())
alu("iadd3", "alu", IADD3 | NO_PD | FALSE_PS, ["IADD3"], [D], "abc", [NEGATABLE] * 3, without=ONLY_SECOND,
    twin=0x090)
alu("iadd3_carry", "alu", IADD3 | FALSE_PS, ["IADD3"], [D, PD], "abc", [NEGATABLE] * 3, without=ONLY_SECOND,
    twin=0x090)
alu("iadd3_x", "alu", IADD3 | NO_PD | bits(74, 1), ["IADD3.X"], [D], "abc", [INVERTIBLE] * 3, [PS],
    "$0, $1, $2, $3, $4, !PT", ONLY_SECOND, twin=0x090)
alu("viadd", "fma", 0x036, ["VIADD"], [D], "ab", [INT, NEGATABLE])

NO_CARRIES = NO_PD | FALSE_PS
alu("imad", "fma", 0x024 | NO_CARRIES | bits(73, 1), ["IMAD"], [D], "abc", [INT, INT, NEGATABLE], twin=0x0A4)
alu("imad_wide", "wide", 0x025 | NO_CARRIES, ["IMAD.WIDE", SIGNED], [D64], "abc", [INT, INT, INT64],
    without=[2], twin=0x0A5)
alu("imad_hi", "wide", 0x027 | NO_CARRIES, ["IMAD.HI", SIGNED], [D], "abc", [INT, INT, INT64], without=[2])
DOT_TYPES = [flag("is_signed", 73, ".S8", ".U8"), flag("b_signed", 74, ".S8", ".U8")]
alu("idp4a", "fma", 0x026, ["IDP.4A", *DOT_TYPES], [D], "abc", [INT] * 3, without=[4, *ONLY_SECOND])

LEA_SHIFT = immediate(75, 5)
alu("lea", "alu", 0x011 | NO_CARRIES | NO_C, ["LEA"], [D], "ab", [INT, NEGATABLE], [LEA_SHIFT], twin=0x091)
alu("lea_hi", "alu", 0x011 | NO_CARRIES | bits(80, 1), ["LEA.HI"], [D], "abc", [INT] * 3, [LEA_SHIFT],
    without=[3, 7], twin=0x091)
alu("iabs", "alu", 0x013, ["IABS"], [D], "b", [INT])
alu("vimnmx", "alu", 0x048 | NO_PD | NO_PD2, ["VIMNMX", flag("signed_extremum", 72, "", ".U32")], [D], "ab",
    [INT, INT], [PS])

ISETP = 0x00C | NO_PD2
alu("isetp", "alu", ISETP | bits(68, 7), ["ISETP", INT_COMPARE, SIGNED, COMBINE], [PD], "ab", [INT, INT], [PS],
    "$0, PT, $1, $2, $3", twin=0x08C)
alu("isetp_ex", "alu", ISETP | bits(72, 1), ["ISETP", INT_COMPARE, SIGNED, COMBINE, ".EX"], [PD], "ab",
    [INT, INT], [PS, predicate(68)], "$0, PT, $1, $2, $3, $4", twin=0x08C)

# Bits.

TRUTH_TABLE = immediate(72, 8)
alu("lop3", "alu", 0x012 | NO_CARRIES, ["LOP3.LUT"], [D], "abc", [INT] * 3, [TRUTH_TABLE],
    "$0, $1, $2, $3, $4, !PT", ONLY_SECOND, twin=0x092)
alu("lop3_test", "alu", 0x012 | NO_D | FALSE_PS, ["LOP3.LUT"], [PD], "abc", [INT] * 3, [TRUTH_TABLE],
    "$0, RZ, $1, $2, $3, $4, !PT", ONLY_SECOND)
SHIFT = [flag("right", 76, ".R", ".L"), WRAP, choice("ShiftType", 73, "S64 U64 S32 U32"), HIGH]
alu("shf", "alu", 0x019, ["SHF", *SHIFT], [D], "abc", [INT] * 3, twin=0x099)
alu("sgxt", "alu", 0x01A, ["SGXT", SIGNED], [D], "ab", [INT, INT], twin=0x09A)
alu("bmsk", "alu", 0x01B, ["BMSK"], [D], "ab", [INT, INT], twin=0x09B)
alu("flo", "slow", 0x100 | NO_PD, ["FLO", SIGNED, flag("as_shift", 74, ".SH")], [D], "b", [INT], twin=0x0BD)
alu("brev", "slow", 0x101, ["BREV"], [D], "b", [INT], twin=0x0BE)
alu("popc", "slow", 0x109, ["POPC"], [D], "b", [INT], twin=0x0BF)

PLOP3_TABLE = replace(immediate(64, 3), high_position=72, high_width=5)
PLOP3_LAST = (predicate(68), replace(uniform(predicate(68)), fixed=bits(67, 1)))
op("plop3", "alu", 0x81C | NO_PD2, ["PLOP3.LUT"], [PD], [PS, predicate(77), PLOP3_LAST, PLOP3_TABLE],
   "$0, PT, $1, $2, $3, $4, 0x0")
ROWS[-1].uniform_twin = "uplop3"
op("uplop3", "uniform", 0x89C | NO_PD2, ["UPLOP3.LUT"], [uniform(PD)],
   [uniform(PS), uniform(predicate(77)), uniform(predicate(68)), PLOP3_TABLE], "$0, UPT, $1, $2, $3, $4, 0x0",
   is_uniform=True)

# Floating point. Minimum and maximum take the smaller operand when their predicate holds.

SETP_OPERANDS = "$0, PT, $1, $2, $3"
alu("fadd", "fma", 0x021, ["FADD", FTZ, ROUND, SATURATE], [D], "ab|c", [F32] * 2)
alu("fmul", "fma", 0x020 | bits(84, 4), ["FMUL", FTZ, ROUND, SATURATE], [D], "ab", [F32] * 2)
alu("ffma", "fma", 0x023, ["FFMA", FTZ, ROUND, SATURATE], [D], "abc", [F32] * 3)
alu("fmnmx", "alu", 0x009, ["FMNMX", FTZ], [D], "ab", [F32] * 2, [PS])
alu("fsetp", "alu", 0x00B | NO_PD2, ["FSETP", FLOAT_COMPARE, FTZ, COMBINE], [PD], "ab", [F32] * 2, [PS],
    SETP_OPERANDS)
FUNCTION = choice("Function", 74, "COS SIN EX2 LG2 RCP RSQ RCP64H RSQ64H SQRT TANH")
alu("mufu", "slow", 0x108, ["MUFU", FUNCTION], [D], "b", [F32], without=[4])

alu("dadd", "fp64", 0x029, ["DADD", ROUND], [D64], "ac", [F64] * 2)
alu("dmul", "fp64", 0x028, ["DMUL", ROUND], [D64], "ab", [F64] * 2)
alu("dfma", "fp64", 0x02B, ["DFMA", ROUND], [D64], "abc", [F64] * 3)
alu("dsetp", "fp64", 0x02A | NO_PD2, ["DSETP", FLOAT_COMPARE, COMBINE], [PD], "ab|c", [F64] * 2, [PS],
    SETP_OPERANDS)

alu("hadd2", "half", 0x030, ["HADD2", FTZ, SATURATE], [D], "ab|c", [PAIR] * 2)
alu("hmul2", "half", 0x032, ["HMUL2", FTZ, SATURATE], [D], "ab", [PAIR] * 2)
alu("hfma2", "half", 0x031, ["HFMA2", FTZ, SATURATE], [D], "abc", [PAIR] * 3)
alu("hmnmx2", "half_alu", 0x040, ["HMNMX2", FTZ], [D], "ab", [PAIR] * 2, [PS])
HALF_COMBINE = choice("HalfCombine", 69, "all=AND any=OR")
alu("hsetp2", "half_alu", 0x034 | NO_PD2, ["HSETP2", FLOAT_COMPARE, FTZ, HALF_COMBINE], [PD], "ab|c",
    [PAIR] * 2, [PS], SETP_OPERANDS)

# Conversions. Those that read or write 64 bits have opcodes of their own.

alu("hadd2_f32", "half_to_f32", 0x030 | NO_A | bits(72, 1) | bits(78, 1), ["HADD2.F32"], [D], "b", [PAIR],
    operands="$0, -RZ, $1", without=[4, 5, 6])
PACK_ROUND = choice("PackRound", 79, "rn= - - RZ")
alu("f2fp", "alu", 0x03E | NO_C, ["F2FP", flag("bfloat", 76, ".BF16", ".F16"), ".F32.PACK_AB", PACK_ROUND], [D],
    "ab", [Source("f32")] * 2)
alu("f2fp_to_f8", "alu", 0x03E | NO_C | bits(77, 3) | bits(87, 9),
    ["F2FP.SATFINITE", flag("to_e4m3", 76, ".E4M3", ".E5M2"), ".F32.PACK_AB_MERGE_C"], [D], "ab",
    [Source("f32")] * 2, operands="$0, $1, $2, RZ")
F8_PAIR = replace(gpr(32), select=88, style="half")
op("f2fp_from_f8", "alu", 0x23E | NO_A | NO_C | bits(74, 1) | bits(89, 1),
   ["F2FP.F16", flag("from_e4m3", 73, ".E4M3", ".E5M2"), ".UNPACK_B"], [D], [F8_PAIR])
INT_SIGNED = flag("b_signed", 74, ".S32", ".U32")
alu("i2fp", "alu", 0x045 | bits(75, 2) | bits(84, 2), ["I2FP.F32", INT_SIGNED, choice("IntRound", 78, "rn= - - RZ")],
    [D], "b", [INT])

TO_FLOAT, FROM_FLOAT = choice("ToFloat", 75, "- F16 F32 F64"), choice("FromFloat", 84, "- F16 F32 F64")
TO_FLOAT_D = gpr(16, size_by(TO_FLOAT, f64=2))
ANY_FLOAT = Source(negate=True, absolute=True, size=size_by(FROM_FLOAT, f64=2))
ONLY_GPR = (4, 5, 6)
alu("f2f_64", "slow", 0x110, ["F2F", TO_FLOAT, FROM_FLOAT, ROUND], [TO_FLOAT_D], "b", [ANY_FLOAT], without=ONLY_GPR)
alu("frnd", "slow", 0x107 | bits(75, 2) | bits(84, 2), ["FRND", TO_INTEGRAL], [D], "b", [F32])
alu("frnd_64", "slow", 0x113 | bits(75, 3) | bits(84, 3), ["FRND.F64", TO_INTEGRAL], [D64], "b", [F64])

F2I = 0x105 | bits(77, 1) | bits(75, 2) | bits(84, 2)
TO_INT32, TO_INT64 = flag("to_signed", 72, "", ".U32"), flag("to_signed", 72, ".S64", ".U64")
alu("f2i", "slow", F2I, ["F2I", TO_INT32, TO_INTEGRAL, ".NTZ"], [D], "b", [F32])
F2I_64 = 0x111 | bits(78, 3)
alu("f2i_from_64", "slow", F2I_64 | bits(75, 2) | bits(84, 3), ["F2I", TO_INT32, ".F64.TRUNC"], [D], "b", [F64])
alu("f2i_to_64", "slow", F2I_64 | bits(75, 3) | bits(84, 2), ["F2I", TO_INT64, ".TRUNC"], [D64], "b", [F32])
alu("f2i_64", "slow", F2I_64 | bits(75, 3) | bits(84, 3), ["F2I", TO_INT64, ".F64.TRUNC"], [D64], "b", [F64])

FROM_INT32, FROM_INT64 = flag("b_signed", 74, "", ".U32"), flag("b_signed", 74, ".S64", ".U64")
alu("i2f_to_64", "slow", 0x112 | bits(75, 3) | bits(84, 2), ["I2F.F64", FROM_INT32], [D64], "b", [INT])
I2F_RESULT = choice("ToFloat", 75, "- F16 f32= F64")
alu("i2f_from_64", "slow", 0x112 | bits(84, 3), ["I2F", I2F_RESULT, FROM_INT64, ROUND], [TO_FLOAT_D], "b", [INT64],
    without=ONLY_GPR)

# Memory. A global address is a 32- or 64-bit register, plus a uniform pair, plus an offset.

ACCESS = choice("Access", 73, "U8 S8 U16 S16 b32= b64=64 b128=128")
ACCESS_SIZE = size_by(ACCESS, b64=2, b128=4)
STRONG = "cta=STRONG.SM - gpu=STRONG.GPU - - system=STRONG.SYS"
ORDER = choice("Order", 77, "weak= - - - CONSTANT " + STRONG)
EVICT = choice("Evict", 84, "first=EF normal= last=EL - - no_allocate=NA")
NORMAL_EVICTION = bits(84, 1)
PREFETCH = "none= b64=LTC64B b128=LTC128B b256=LTC256B"
OFFSET = offset(40, 24)
LOADED, STORED = gpr(16, ACCESS_SIZE), gpr(32, ACCESS_SIZE)
HAS_BASE = bits(91, 1)
GLOBAL = bits(72, 1) | HAS_BASE


def global_index(wide_bit: int) -> Operand:
    return replace(gpr(24), style="address"), replace(gpr(24, 2), style="address", fixed=bits(wide_bit, 1))


def near_address(base_position: int) -> list[Operand]:
    return [gpr(24), replace(ugpr(base_position), fixed=HAS_BASE), OFFSET]


LOAD, STORE = "$0, [$1+$2+$3]", "[$0+$1+$2], $3"
# A load whose last operand is false touches no memory and gives zeros.
ENABLE = replace(predicate(64), is_inverted=True)
op("ldg", "memory", 0x981 | GLOBAL | NO_PD, ["LDG.E", EVICT, choice("Prefetch", 68, PREFETCH), ACCESS, ORDER],
   [LOADED], [global_index(90), ugpr(32, 2), OFFSET, ENABLE], LOAD + ", $4", "reads_global")
op("stg", "memory", 0x986 | GLOBAL, ["STG.E", EVICT, ACCESS, choice("Order", 77, "weak= - - - - " + STRONG)], [],
   [global_index(90), ugpr(64, 2), OFFSET, STORED], STORE, "writes_global")
op("lds", "memory", 0x984, ["LDS", ACCESS], [LOADED], near_address(32), LOAD, "reads_shared")
op("sts", "memory", 0x988, ["STS", ACCESS], [], [*near_address(64), STORED], STORE, "writes_shared")
op("ldl", "memory", 0x983 | NORMAL_EVICTION, ["LDL", ACCESS], [LOADED], near_address(32), LOAD, "reads_local")
op("stl", "memory", 0x987 | NORMAL_EVICTION, ["STL", ACCESS], [], [*near_address(64), STORED], STORE,
   "writes_local")

CONSTANT_ACCESS = choice("Access", 73, "U8 S8 U16 S16 b32= b64=64")
CONSTANT_SIZE = size_by(CONSTANT_ACCESS, b64=2)
op("ldc", "slow", 0xB82, ["LDC", CONSTANT_ACCESS], [gpr(16, CONSTANT_SIZE)], [gpr(24), offset(38, 16)],
   "$0, c[0x0][$1+$2]")
op("uldc", "uniform_move", 0xAB9, ["ULDC", CONSTANT_ACCESS], [ugpr(16, CONSTANT_SIZE)], [constant(CONSTANT_SIZE)],
   is_uniform=True)

REDUCTIONS = "ADD MIN MAX - - bit_and=AND bit_or=OR bit_xor=XOR"
ATOMIC, REDUCTION = choice("Atomic", 87, REDUCTIONS + " EXCH"), choice("Atomic", 87, REDUCTIONS)
ATOMIC_TYPE = choice("AtomicType", 73, "u32= S32 u64=64 S64")
ATOMIC_SIZE = size_by(ATOMIC_TYPE, u64=2, s64=2)
FLOAT_ATOMIC_TYPE = Modifier("FloatAtomicType", 73, (
    Choice("f16x2", 0, ".F16x2.RN"), Choice("f32", 9, ".F32.FTZ.RN"), Choice("f64", 15, ".F64.RN")))
FLOAT_ATOMIC_SIZE = size_by(FLOAT_ATOMIC_TYPE, f64=2)
ATOMIC_ORDER = choice("Order", 77, "- - - - - " + STRONG)
UPDATES_GLOBAL, UPDATES_SHARED = "reads_global writes_global", "reads_shared writes_shared"


def global_atomics(suffix: str, codes: tuple[int, int], kinds: tuple[Spelling, Spelling], size: Size) -> None:
    common = GLOBAL | NORMAL_EVICTION
    rest = [ugpr(64, 2), OFFSET, gpr(32, size)]
    op("atomg" + suffix, "memory", codes[0] | common | NO_PD, ["ATOMG.E", *kinds[0], ATOMIC_ORDER],
       [gpr(16, size)], [global_index(70), *rest], "PT, " + LOAD + ", $4", UPDATES_GLOBAL)
    op("redg" + suffix, "memory", codes[1] | common, ["REDG.E", *kinds[1], ATOMIC_ORDER], [],
       [global_index(90), *rest], STORE, UPDATES_GLOBAL)


global_atomics("", (0x9A8, 0x98E), ([ATOMIC, ATOMIC_TYPE], [REDUCTION, ATOMIC_TYPE]), ATOMIC_SIZE)
FLOAT_ADD: Spelling = [".ADD", FLOAT_ATOMIC_TYPE]
global_atomics("_fadd", (0x9A3, 0x9A6), (FLOAT_ADD, FLOAT_ADD), FLOAT_ATOMIC_SIZE)
SHARED_ATOMIC_TYPE = choice("AtomicType", 73, "u32= S32 u64=64")
op("atoms", "memory", 0x98C, ["ATOMS", ATOMIC, SHARED_ATOMIC_TYPE], [gpr(16, ATOMIC_SIZE)],
   [*near_address(64), gpr(32, ATOMIC_SIZE)], LOAD + ", $4", UPDATES_SHARED)

CAS_TYPE = choice("AtomicType", 73, "u32= - u64=64")
CAS_DATA = [OFFSET, gpr(32, ATOMIC_SIZE), gpr(64, ATOMIC_SIZE)]
op("atomg_cas", "memory", 0x3A9 | bits(72, 1) | NO_PD | NORMAL_EVICTION, ["ATOMG.E.CAS", CAS_TYPE, ATOMIC_ORDER],
   [gpr(16, ATOMIC_SIZE)], [gpr(24, 2), *CAS_DATA], "PT, $0, [$1+$2], $3, $4", UPDATES_GLOBAL)
op("atoms_cas", "memory", 0x38D, ["ATOMS.CAS", CAS_TYPE], [gpr(16, ATOMIC_SIZE)], [gpr(24), *CAS_DATA],
   "$0, [$1+$2], $3, $4", UPDATES_SHARED)

op("membar", "memory", 0x992 | bits(79, 1), ["MEMBAR.ALL", choice("FenceScope", 76, "CTA - GPU system=SYS")],
   effects="fence", min_stall=6)
op("errbar", "control", 0x9AB, ["ERRBAR"], effects="fence", min_stall=6)
op("cgaerrbar", "control", 0x5AB, ["CGAERRBAR"], effects="fence", min_stall=6)
# A prefetch of any address is harmless.
op("cctl_prefetch", "memory", 0x98F | bits(72, 1), ["CCTL.E", flag("second_level", 87, ".PF2", ".PF1")], [],
   [gpr(24, 2)], "[$0]", "ordered")
op("cctl_ivall", "memory", 0x98F | NO_A | bits(87, 4), ["CCTL.IVALL"], effects="fence", min_stall=11)

# Special registers and operations across a warp.

SPECIAL = immediate(72, 8, "special")
op("s2r", "slow", 0x919, ["S2R"], [D], [SPECIAL])
ROWS[-1].uniform_twin = "s2ur"
op("s2ur", "slow", 0x9C3, ["S2UR"], [ugpr(16)], [SPECIAL], is_uniform=True)
op("cs2r", "clock", 0x805 | bits(80, 1), ["CS2R"], [D64], [SPECIAL], effects="fence")

SHUFFLE_LANE = (replace(gpr(32), fixed=0x400), replace(immediate(53, 5), fixed=0xE00))
op("shfl", "memory", 0x189 | NO_PD, ["SHFL", choice("Shuffle", 58, "IDX UP DOWN BFLY")], [D],
   [gpr(24), SHUFFLE_LANE, immediate(40, 13)], "PT, $0, $1, $2, $3", "convergent")
VOTE = choice("Vote", 72, "ALL ANY EQ")
op("ballot", "vote", 0x806 | NO_PD | bits(72, 1), ["VOTE.ANY"], [D], [PS], "$0, PT, $1", "convergent")
op("uballot", "vote_uniform", 0x886 | NO_PD | bits(72, 1), ["VOTEU.ANY"], [ugpr(16)], [PS], "$0, UPT, $1",
   "convergent")
op("vote", "vote", 0x806 | NO_D, ["VOTE", VOTE], [PD], [PS], effects="convergent")
op("uvote", "vote_uniform", 0x886 | bits(16, 0x3F), ["VOTEU", VOTE], [uniform(PD)], [PS], effects="convergent")
REDUX = choice("Redux", 78, "bit_and= bit_or=OR bit_xor=XOR SUM MIN MAX")
op("redux", "slow", 0x3C4, ["REDUX", REDUX, flag("is_signed", 73, ".S32")], [ugpr(16)], [gpr(24)],
   effects="convergent")
WIDE_MATCH = flag("wide", 73, ".U64")
op("match_any", "slow", 0x3A1 | NO_PD | bits(79, 1), ["MATCH.ANY", WIDE_MATCH], [D],
   [gpr(24, size_by(WIDE_MATCH, on=2))], effects="convergent")
op("elect", "vote", 0x82F | bits(16, 0x3F) | TRUE_PS, ["ELECT"], [PD], operands="$0, URZ, PT", effects="convergent")

# Control flow. A target is a distance in bytes from the next instruction.

FAR_TARGET = replace(offset(16, 8), style="target", shift=2, high_position=34, high_width=48)
NEAR_TARGET = replace(offset(34, 30), style="target", shift=2)
BARRIER = Slot("barrier", 16, 4)
op("bra", "control", 0x947 | TRUE_PS, ["BRA"], [], [FAR_TARGET], effects="fence", min_stall=5)
op("bra_uniform", "control", 0x547 | TRUE_PS | bits(32, 1) | HAS_BASE, ["BRA.U"], [],
   [uniform(predicate(24)), FAR_TARGET], effects="fence", min_stall=5)
op("exit", "control", 0x94D | TRUE_PS, ["EXIT"], effects="fence", min_stall=5)
op("bssy", "control", 0x945 | TRUE_PS, ["BSSY"], [], [BARRIER, NEAR_TARGET], effects="fence")
op("bsync", "control", 0x941 | TRUE_PS, ["BSYNC"], [], [BARRIER], effects="fence", min_stall=5)
op("bbreak", "control", 0x942 | TRUE_PS, ["BREAK"], [], [BARRIER], effects="fence", min_stall=5)
op("warpsync", "control", 0x948 | TRUE_PS, ["WARPSYNC.ALL"], effects="fence", min_stall=5)
op("nop", "control", 0x918, ["NOP"])

BARRIER_ID, BARRIER_COUNT = immediate(54, 4), immediate(42, 12)
BAR_SYNC = ["BAR.SYNC.DEFER_BLOCKING"]
op("bar", "memory", 0xB1D | bits(80, 1), BAR_SYNC, operands="0x0", effects="fence", min_stall=6)
op("bar_sync", "memory", 0x11D | bits(80, 1), BAR_SYNC, [],
   [(replace(BARRIER_ID, fixed=0xA00), replace(gpr(32), fixed=0x400)), BARRIER_COUNT], effects="fence",
   min_stall=8)
op("bar_arrive", "memory", 0xB1D | bits(77, 1), ["BAR.ARV"], [], [BARRIER_ID, BARRIER_COUNT], effects="fence",
   min_stall=8)

# Matrices across a warp.

DEEP = flag("deep", 75, ".16816", ".1688")
F32_RESULT = flag("f32_result", 76, ".F32", ".F16")
ACCUMULATOR = size_by(F32_RESULT, on=4, off=2)
A_SIZE, B_SIZE = size_by(DEEP, on=4, off=2), size_by(DEEP, on=2)
op("hmma", "mma", 0x23C, ["HMMA", DEEP, F32_RESULT, flag("bfloat_inputs", 82, ".BF16")], [gpr(16, ACCUMULATOR)],
   [gpr(24, A_SIZE), gpr(32, B_SIZE), gpr(64, ACCUMULATOR)], effects="convergent")
A_SIGNED = flag("a_signed", 76, ".S8", ".U8")
IMMA_MODES = [flag("deep", 75, ".16832", ".16816"), A_SIGNED, flag("imma_b_signed", 78, ".S8", ".U8"),
              flag("imma_saturate", 82, ".SAT")]
op("imma", "mma", 0x237 | bits(74, 1) | bits(86, 1), ["IMMA", *IMMA_MODES], [gpr(16, 4)],
   [gpr(24, A_SIZE), gpr(32, B_SIZE), gpr(64, 4)], "$0, $1.ROW, $2.COL, $3", "convergent")

MATRICES = choice("Matrices", 72, "x1= x2=2 x4=4")
FRAGMENTS = size_by(MATRICES, x2=2, x4=4)
MATRIX_MODES = [flag("transpose", 78, ".MT88", ".M88"), MATRICES]
op("ldsm", "memory", 0x83B, ["LDSM.16", *MATRIX_MODES], [gpr(16, FRAGMENTS)], near_address(32), LOAD,
   "reads_shared convergent")
op("stsm", "memory", 0x844, ["STSM.16", *MATRIX_MODES], [], [*near_address(64), gpr(32, FRAGMENTS)], STORE,
   "writes_shared convergent")
op("movm", "memory", 0x23A, ["MOVM.16.MT88"], [D], [gpr(24)], effects="convergent")

# Asynchronous copies. LDGDEPBAR closes a group of them and counts it on its write scoreboard; DEPBAR waits
# until no more than so many are left there. A copy whose last operand is false writes zeros.

COPY_MODES = [flag("through_l1", 81, "", ".BYPASS"), choice("CopyPrefetch", 71, PREFETCH),
              choice("Access", 73, "- - - - b32= b64=64 b128=128"), flag("partial", 82, ".ZFILL")]
op("ldgsts", "memory", 0xFAE | HAS_BASE | NORMAL_EVICTION, ["LDGSTS.E", *COPY_MODES], [],
   [gpr(16), offset(44, 20), global_index(70), ugpr(64, 2), offset(32, 12), PS], "[$0+$1], [$2+$3+$4], $5",
   "reads_global writes_shared")
op("ldgdepbar", "memory", 0x9AF, ["LDGDEPBAR"], effects="reads_shared writes_shared")
op("depbar", "control", 0x91A | bits(47, 1), ["DEPBAR.LE"], [], [immediate(38, 6)], "SB0, $0",
   "reads_shared writes_shared", min_stall=4)
op("fence_async", "memory", 0x3C6, ["FENCE.VIEW.ASYNC", flag("global_view", 72, ".G", ".S")], effects="fence")

# Matrices across a warpgroup. The descriptor operand holds A's in its first pair and B's in its second.
# With a false predicate the product starts from zero. `commit` closes a group for WARPGROUP.DEPBAR,
# which does not see it for a few cycles.

COLUMNS = choice("Columns", 53, " ".join(f"n{n}=64x{n}x16" for n in range(8, 257, 8)))
F8_COLUMNS = choice("Columns", 53, " ".join(f"n{n}=64x{n}x32" for n in range(8, 257, 8)))
INT_COLUMNS = choice("IntColumns", 53, " ".join(f"n{n}=64x{n}x32" for n in (8, 16, 24, *range(32, 257, 16))), 3)
GROUP_F32 = flag("group_f32_result", 75, ".F32", ".F16")
COMMIT = Modifier("Commit", 84, (Choice("yes", 0, ", gsb0"), Choice("no", 7, "")))
GROUP_ACCUMULATOR = Size((COLUMNS, GROUP_F32), lambda n, f32: int(n[1:]) // (2 if f32 == "on" else 4))
INT_ACCUMULATOR = Size((INT_COLUMNS,), lambda n: int(n[1:]) // 2)
TRANSPOSE_A, TRANSPOSE_B = flag("transpose_a", 61, ".tnspA"), flag("transpose_b", 62, ".tnspB")


def group_multiply(name: str, code: int, spelling: Spelling, size: Size, transposes: Sequence[Modifier]) -> None:
    """Two rows: NAME reads A from shared memory, NAME_rs from registers."""
    accumulate = replace(uniform(PS), is_inverted=True)
    first = sum(isinstance(part, Modifier) for part in spelling)
    for suffix, form, a, shown in (
        ("", 0x800, [ugpr(24, 4)], transposes),
        ("_rs", 0xC00, [gpr(24, 4), ugpr(32, 4)], transposes[1:]),
    ):
        last = len(a)
        marks = "".join(f"%{first + 1 + index}" for index in range(len(shown)))
        operands = "$0, " + "$1, " * (last - 1) + f"gdesc[${last}]{marks}, ${last + 1}, ${last + 2}%{first}"
        op(name + suffix, "group_mma", code | form | HAS_BASE, [*spelling, "|", COMMIT, *shown], [gpr(16, size)],
           [*a, gpr(64, size), accumulate], operands, "reads_shared ordered convergent", min_stall=4)


group_multiply("hgmma", 0x1F0, ["HGMMA", COLUMNS, GROUP_F32, flag("bfloat", 76, ".BF16")], GROUP_ACCUMULATOR,
               [TRANSPOSE_A, TRANSPOSE_B])
F8_TYPES = [flag("a_e5m2", 76, ".E5M2", ".E4M3"), flag("b_e5m2", 77, ".E5M2", ".E4M3")]
group_multiply("qgmma", 0x1F3, ["QGMMA", F8_COLUMNS, GROUP_F32, *F8_TYPES], GROUP_ACCUMULATOR, [])
IGMMA_MODES = [A_SIGNED, flag("igmma_b_signed", 82, ".S8", ".U8"), flag("igmma_saturate", 75, ".SAT")]
group_multiply("igmma", 0x1F1, ["IGMMA", INT_COLUMNS, *IGMMA_MODES], INT_ACCUMULATOR, [])
op("warpgroup_arrive", "group_mma", 0x9C5, ["WARPGROUP.ARRIVE"], effects="ordered convergent", min_stall=6)
op("warpgroup_depbar", "control", 0x9C5 | bits(47, 1) | bits(80, 1), ["WARPGROUP.DEPBAR.LE"], [], [immediate(72, 3)],
   "gsb0, $0", "reads_shared ordered convergent", min_stall=2)

# Transaction barriers in shared memory, the tensor copy engine, and moving registers between warpgroups.

op("syncs_init", "memory", 0x5B2 | bits(16, 0x3F) | bits(72, 1) | HAS_BASE, ["SYNCS.EXCH.64"], [],
   [ugpr(24), OFFSET, ugpr(32, 2)], "URZ, [$0+$1], $2", "fence", is_uniform=True)
ARRIVAL = choice("Arrival", 84, "expect_bytes= once=A1T0 - bytes_only=A0TR")
op("syncs_arrive", "memory", 0x9A7 | NO_D, ["SYNCS.ARRIVE.TRANS64", ARRIVAL], [], [*near_address(64), gpr(32)],
   "RZ, " + STORE, "fence")
op("syncs_try_wait", "memory", 0x5A7 | bits(70, 5), ["SYNCS.PHASECHK.TRANS64.TRYWAIT"], [PD],
   [*near_address(64), gpr(32)], LOAD + ", $4", "fence")
op("arrives_ldgsts", "memory", 0x9B0 | bits(73, 5) | bits(70, 1), ["ARRIVES.LDGSTSBAR.64.ARVCNT"], [],
   near_address(64), "[$0+$1+$2]", "fence")
# The first tuple: shared address, barrier address, coordinates. The second: the tensor map's address.
op("utmaldg_2d", "memory", 0x5B4 | bits(79, 1) | HAS_BASE, ["UTMALDG.2D"], [], [ugpr(32, 4), ugpr(24, 2)],
   "[$0], [$1]", "fence", is_uniform=True)
op("ublkcp", "memory", 0x3BA | bits(73, 1) | HAS_BASE, ["UBLKCP.S.G"], [], [ugpr(32, 2), ugpr(24, 2), ugpr(64)],
   "[$0], [$1], $2", "fence", is_uniform=True)
op("utmacctl_iv", "memory", 0x9B9 | HAS_BASE, ["UTMACCTL.IV"], [], [ugpr(24, 2)], "[$0]", "fence", is_uniform=True)
op("usetmaxreg_grow", "slow", 0x9C8 | bits(72, 6) | HAS_BASE, ["USETMAXREG.TRY_ALLOC.CTAPOOL"], [uniform(PD)],
   [immediate(32, 10)], effects="fence", is_uniform=True)
op("usetmaxreg_shrink", "slow", 0x9C8 | bits(72, 5) | NO_PD | HAS_BASE, ["USETMAXREG.DEALLOC.CTAPOOL"], [],
   [immediate(32, 10)], effects="fence", is_uniform=True)

SPECIAL_REGISTERS = {
    "LANEID": 0x00,
    "VIRTID": 0x03,
    "TID.X": 0x21,
    "TID.Y": 0x22,
    "TID.Z": 0x23,
    "CTAID.X": 0x25,
    "CTAID.Y": 0x26,
    "CTAID.Z": 0x27,
    "EQMASK": 0x38,
    "LTMASK": 0x39,
    "LEMASK": 0x3A,
    "GTMASK": 0x3B,
    "GEMASK": 0x3C,
    "VIRTUALSMID": 0x43,
    "CLOCKLO": 0x50,
    "GLOBALTIMERLO": 0x52,
}

# fmt: on
