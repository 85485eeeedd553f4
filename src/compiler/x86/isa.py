"""The x86-64 instructions that the back end uses. Latencies are Zen 5's, in cycles."""

from compiler.x86.isa_model import FLAGS, INSTRUCTIONS, define

__all__ = ["FLAGS", "INSTRUCTIONS"]


def general(name: str, encoding: str, operands: str, flags: str = "", latency: int = 1) -> None:
    define(name, encoding, operands, f"legacy sized {flags}", (4, 8), latency=latency)


def fixed(name: str, encoding: str, operands: str = "", flags: str = "legacy", latency: int = 1) -> None:
    """An instruction that has one width."""
    define(name, encoding, operands, flags, (4,), latency=latency)


def bmi(name: str, encoding: str, operands: str, latency: int = 1) -> None:
    define(name, encoding, operands, "vex sized", (4, 8), latency=latency)


def vector(
    name: str,
    encoding: str,
    operands: str,
    flags: str = "",
    *,
    lane: int = 0,
    latency: int = 2,
    only: str = "vex evex",
    widths: tuple[int, ...] = (16, 32, 64),
) -> None:
    """`lane` is the element size of an instruction that takes an embedded broadcast."""
    if "evex" in only:
        flags += " maskable evex_w" if lane == 8 else " maskable"
    else:
        widths = tuple(width for width in widths if width < 64)
    define(name, encoding, operands, f"{only} {flags}", widths, broadcast=lane, latency=latency)


def xmm(name: str, encoding: str, operands: str, flags: str = "", latency: int = 2) -> None:
    """Moves of one element, which take no mask."""
    define(name, encoding, operands, f"vex evex {flags}", (16,), latency=latency)


UNARY = "=reg:v rm:v"
BINARY = "=reg:v vvvv:v rm:v"
ACCUMULATE = "+reg:v vvvv:v rm:v"
COMPARE = "=reg:k vvvv:v rm:v"
WIDE = "vex_w evex_w"
BEYOND_XMM = (32, 64)

# General registers.

general("mov", "8B", "=reg:r rm:r")
general("mov.store", "89", "=mem:r reg:r")
fixed("mov.store8", "88", "=mem:r8 reg:r8")
fixed("mov.store16", "66 89", "=mem:r16 reg:r16")
general("mov.imm", "C7 /0", "=rm:r imm32")
fixed("mov.imm32", "B8", "=opcode:r32 imm_wide")
define("movabs", "B8", "=opcode:r64 imm_wide", "legacy sized", (8,))
general("movzx.8", "0F B6", "=reg:r rm:r8")
general("movzx.16", "0F B7", "=reg:r rm:r16")
general("movsx.8", "0F BE", "=reg:r rm:r8")
general("movsx.16", "0F BF", "=reg:r rm:r16")
fixed("movsxd", "63", "=reg:r64 rm:r32", "legacy vex_w")
general("lea", "8D", "=reg:r mem")
general("xchg", "87", "+rr:r reg:r")

for mnemonic, digit in (("add", 0), ("or", 1), ("and", 4), ("sub", 5), ("xor", 6)):
    general(mnemonic, f"{digit * 8 + 3:02X}", "+reg:r rm:r", "" if mnemonic == "sub" else "commutative")
    general(f"{mnemonic}.imm", f"81 /{digit}", "+rm:r imm32", "short_immediate")
    if mnemonic not in ("add", "sub"):
        general(f"{mnemonic}.locked", f"{digit * 8 + 1:02X}", "+mem:r reg:r", "locked", 8)
general("cmp", "3B", "reg:r rm:r")
general("cmp.imm", "81 /7", "rm:r imm32", "short_immediate")
general("test", "85", "rm:r reg:r")
general("test.imm", "F7 /0", "rm:r imm32")
general("imul", "0F AF", "+reg:r rm:r", "commutative", 3)
general("imul.imm", "69", "=reg:r rm:r imm32", "short_immediate", 3)
general("not", "F7 /2", "+rr:r")
general("neg", "F7 /3", "+rr:r")
general("div", "F7 /6", "rm:r", latency=14)
for mnemonic, digit, prefix in (("shl", 4, "66"), ("shr", 5, "F2"), ("sar", 7, "F3")):
    general(f"{mnemonic}.imm", f"C1 /{digit}", "+rr:r imm8")
    bmi(f"{mnemonic}x", f"{prefix} 0F38 F7", "=reg:r rm:r vvvv:r")
general("popcnt", "F3 0F B8", "=reg:r rm:r")
general("tzcnt", "F3 0F BC", "=reg:r rm:r")
general("lzcnt", "F3 0F BD", "=reg:r rm:r")
general("cmov", "0F 40", "+reg:r rm:r", "conditional")
fixed("set", "0F 90 /0", "=rr:r8", "legacy conditional")
general("bt", "0F A3", "rm:r reg:r")
general("xadd.locked", "0F C1", "+mem:r reg:r", "locked", 8)
general("cmpxchg.locked", "0F B1", "+mem:r reg:r", "locked", 8)
general("xchg.locked", "87", "+mem:r reg:r", "locked", 8)
fixed("push", "50", "opcode:r64")
fixed("pop", "58", "=opcode:r64")
fixed("ret", "C3")
fixed("rdtsc", "0F 31")
fixed("prefetcht0", "0F 18 /1", "mem:r8")
fixed("vzeroupper", "0F 77", "", "vex")

# Mask registers, 16 lanes.

for mnemonic, opcode in (("kandw", "41"), ("korw", "45"), ("kxnorw", "46"), ("kxorw", "47")):
    fixed(mnemonic, f"0F {opcode}", "=reg:k vvvv:k rr:k", "vex long_vex commutative")
fixed("kandnw", "0F 42", "=reg:k vvvv:k rr:k", "vex long_vex")
fixed("kunpckbw", "66 0F 4B", "=reg:k vvvv:k rr:k", "vex long_vex")
fixed("knotw", "0F 44", "=reg:k rr:k", "vex")
fixed("kshiftrw", "66 0F3A 30", "=reg:k rr:k imm8", "vex vex_w")
fixed("kortestw", "0F 98", "reg:k rr:k", "vex")
fixed("kmovw", "0F 90", "=reg:k rm:k/2", "vex")
fixed("kmovw.store", "0F 91", "=mem:k/2 reg:k", "vex")
fixed("kmovw.from_general", "0F 92", "=reg:k rr:r32", "vex")
fixed("kmovw.to_general", "0F 93", "=reg:r32 rr:k", "vex")

# Vector moves.

vector("vmovups", "0F 10", UNARY, latency=1)
vector("vmovups.store", "0F 11", "=mem:v reg:v")
vector("vmovupd", "66 0F 10", UNARY, "evex_w", latency=1)
vector("vmovupd.store", "66 0F 11", "=mem:v reg:v", "evex_w")
vector("vmovdqu16.store", "F2 0F 7F", "=mem:v reg:v", "evex_w", only="evex")
vector("vmovdqu8.store", "F2 0F 7F", "=mem:v reg:v", only="evex")
vector("vmovdqu16", "F2 0F 6F", UNARY, "evex_w", only="evex")
vector("vmovdqu8", "F2 0F 6F", UNARY, only="evex")
vector("vmaskmovps", "66 0F38 2C", "=reg:v vvvv:v mem:v", only="vex")
vector("vmaskmovps.store", "66 0F38 2E", "=mem:v vvvv:v reg:v", only="vex")
xmm("vmovd", "66 0F 6E", "=reg:x rm:r32", latency=5)
xmm("vmovd.out", "66 0F 7E", "=rm:r32 reg:x", latency=5)
xmm("vmovq", "66 0F 6E", "=reg:x rr:r64", WIDE, 5)
xmm("vmovq.out", "66 0F 7E", "=rr:r64 reg:x", WIDE, 5)
xmm("vmovq.load", "F3 0F 7E", "=reg:x rm:x/8", "evex_w")
xmm("vmovq.store", "66 0F D6", "=mem:x/8 reg:x", "evex_w")
xmm("vpinsrb", "66 0F3A 20", "=reg:x vvvv:x rm:r32/1 imm8")
xmm("vpinsrw", "66 0F C4", "=reg:x vvvv:x rm:r32/2 imm8")
xmm("vpinsrd", "66 0F3A 22", "=reg:x vvvv:x rm:r32 imm8")
xmm("vpinsrq", "66 0F3A 22", "=reg:x vvvv:x rm:r64 imm8", WIDE)
xmm("vpextrb", "66 0F3A 14", "=rm:r32/1 reg:x imm8", latency=6)
xmm("vpextrw", "66 0F3A 15", "=rm:r32/2 reg:x imm8", latency=6)
xmm("vpextrd", "66 0F3A 16", "=rm:r32 reg:x imm8", latency=6)
xmm("vpextrq", "66 0F3A 16", "=rm:r64 reg:x imm8", WIDE, 6)
vector("vpbroadcastb", "66 0F38 78", "=reg:v rm:x/1")
vector("vpbroadcastw", "66 0F38 79", "=reg:v rm:x/2")
vector("vpbroadcastd", "66 0F38 58", "=reg:v rm:x/4")
vector("vpbroadcastq", "66 0F38 59", "=reg:v rm:x/8", "evex_w")
vector("vpbroadcastd.general", "66 0F38 7C", "=reg:v rr:r32", only="evex", latency=6)
vector("vpbroadcastq.general", "66 0F38 7C", "=reg:v rr:r64", "evex_w", only="evex", latency=6)
vector("vinserti128|vinserti32x4", "66 0F3A 38", "=reg:v vvvv:v rm:x imm8", widths=BEYOND_XMM)
vector("vextracti128|vextracti32x4", "66 0F3A 39", "=rm:x reg:v imm8", widths=BEYOND_XMM)
vector("vinserti32x8", "66 0F3A 3A", "=reg:v vvvv:v rm:y imm8", only="evex", widths=(64,))
vector("vextracti32x8", "66 0F3A 3B", "=rm:y reg:v imm8", only="evex", widths=(64,))
vector("vpgatherdd", "66 0F38 90", "+reg:v vsib:v/4 vvvv:v", only="vex")
vector("vpgatherdd.mask", "66 0F38 90", "+reg:v vsib:v/4", only="evex")
vector("vpscatterdd", "66 0F38 A0", "=vsib:v/4 reg:v", only="evex")

# Floating point.

for suffix, prefix, size in (("ps", "", 4), ("pd", "66", 8)):
    fused = f"fused commutative {WIDE if size == 8 else ''}"
    vector(f"vadd{suffix}", f"{prefix} 0F 58", BINARY, "commutative", lane=size)
    vector(f"vmul{suffix}", f"{prefix} 0F 59", BINARY, "commutative", lane=size, latency=3)
    vector(f"vsub{suffix}", f"{prefix} 0F 5C", BINARY, lane=size)
    vector(f"vmin{suffix}", f"{prefix} 0F 5D", BINARY, lane=size)
    vector(f"vdiv{suffix}", f"{prefix} 0F 5E", BINARY, lane=size, latency=11)
    vector(f"vmax{suffix}", f"{prefix} 0F 5F", BINARY, lane=size)
    vector(f"vsqrt{suffix}", f"{prefix} 0F 51", UNARY, lane=size, latency=15)
    vector(f"vround{suffix}|vrndscale{suffix}", f"66 0F3A 0{7 + size // 4}", f"{UNARY} imm8", lane=size)
    vector(f"vcmp{suffix}", f"{prefix} 0F C2", f"{BINARY} imm8", only="vex")
    vector(f"vcmp{suffix}.mask", f"{prefix} 0F C2", f"{COMPARE} imm8", lane=size, only="evex", latency=4)
    # The three orders of each operation stay adjacent: the emitter picks one once registers are known.
    for mnemonic, opcode in (("vfmadd", "8"), ("vfmsub", "A"), ("vfnmadd", "C"), ("vfnmsub", "E")):
        for order, row in (("132", "9"), ("213", "A"), ("231", "B")):
            vector(f"{mnemonic}{order}{suffix}", f"66 0F38 {row}{opcode}", ACCUMULATE, fused, lane=size, latency=4)
vector("vscalefps", "66 0F38 2C", BINARY, lane=4, only="evex", latency=3)
vector("vrsqrt14ps", "66 0F38 4E", UNARY, lane=4, only="evex", latency=4)
vector("vdpbf16ps", "F3 0F38 52", ACCUMULATE, "commutative", lane=4, only="evex", latency=6)

# Conversions.

vector("vcvtdq2ps", "0F 5B", UNARY, lane=4, latency=3)
vector("vcvttps2dq", "F3 0F 5B", UNARY, lane=4, latency=3)
vector("vcvtudq2ps", "F2 0F 7A", UNARY, lane=4, only="evex", latency=3)
vector("vcvttps2udq", "0F 78", UNARY, lane=4, only="evex", latency=3)
vector("vcvtps2pd", "0F 5A", "=reg:v rm:h", lane=4, latency=5)
vector("vcvtpd2ps", "66 0F 5A", "=reg:h rm:v", lane=8, latency=5)
vector("vcvtdq2pd", "F3 0F E6", "=reg:v rm:h", lane=4, latency=5)
vector("vcvttpd2dq", "66 0F E6", "=reg:h rm:v", lane=8, latency=5)
vector("vcvtudq2pd", "F3 0F 7A", "=reg:v rm:h", lane=4, only="evex", latency=5)
vector("vcvttpd2udq", "0F 78", "=reg:h rm:v", lane=8, only="evex", latency=5)
vector("vcvtqq2pd", "F3 0F E6", UNARY, lane=8, only="evex", latency=3)
vector("vcvtuqq2pd", "F3 0F 7A", UNARY, lane=8, only="evex", latency=3)
vector("vcvttpd2qq", "66 0F 7A", UNARY, lane=8, only="evex", latency=3)
vector("vcvttpd2uqq", "66 0F 78", UNARY, lane=8, only="evex", latency=3)
vector("vcvtqq2ps", "0F 5B", "=reg:h rm:v", lane=8, only="evex", latency=5)
vector("vcvtuqq2ps", "F2 0F 7A", "=reg:h rm:v", lane=8, only="evex", latency=5)
vector("vcvtph2ps", "66 0F38 13", "=reg:v rm:h", latency=5)
vector("vcvtps2ph", "66 0F3A 1D", "=rm:h reg:v imm8", latency=5)
for mnemonic, row in (("vpmovsx", "2"), ("vpmovzx", "3")):
    vector(f"{mnemonic}bd", f"66 0F38 {row}1", "=reg:v rm:q", latency=4)
    vector(f"{mnemonic}wd", f"66 0F38 {row}3", "=reg:v rm:h", latency=4)
    vector(f"{mnemonic}dq", f"66 0F38 {row}5", "=reg:v rm:h", latency=4)
vector("vpmovdb", "F3 0F38 31", "=rm:q reg:v", only="evex", latency=5)
vector("vpmovdw", "F3 0F38 33", "=rm:h reg:v", only="evex", latency=5)
vector("vpackusdw", "66 0F38 2B", BINARY, lane=4)
vector("vpackuswb", "66 0F 67", BINARY)

# Integers.

for suffix, size in (("d", 4), ("q", 8)):
    wide = WIDE if size == 8 else ""
    # AVX2 has these for 32-bit lanes only.
    encodings = "evex" if size == 8 else "vex evex"
    vector(f"vpmull{suffix}", "66 0F38 40", BINARY, "commutative", lane=size, only=encodings, latency=3)
    for mnemonic, opcode in (("vpmins", "39"), ("vpminu", "3B"), ("vpmaxs", "3D"), ("vpmaxu", "3F")):
        vector(f"{mnemonic}{suffix}", f"66 0F38 {opcode}", BINARY, "commutative", lane=size, only=encodings)
    vector(f"vpabs{suffix}", f"66 0F38 {0x1D + size // 4:02X}", UNARY, lane=size, only=encodings)
    vector(f"vpsll{suffix}.imm", f"66 0F 7{1 + size // 4} /6", "=vvvv:v rr:v imm8", "evex_w" * (size == 8))
    vector(f"vpsrl{suffix}.imm", f"66 0F 7{1 + size // 4} /2", "=vvvv:v rr:v imm8", "evex_w" * (size == 8))
    vector(f"vpsra{suffix}.imm", "66 0F 72 /4", "=vvvv:v rr:v imm8", wide, only=encodings)
    vector(f"vpsllv{suffix}", "66 0F38 47", BINARY, wide, lane=size)
    vector(f"vpsrlv{suffix}", "66 0F38 45", BINARY, wide, lane=size)
    vector(f"vpsrav{suffix}", "66 0F38 46", BINARY, wide, lane=size, only=encodings)
    vector(f"vpcmp{suffix}", "66 0F3A 1F", f"{COMPARE} imm8", lane=size, only="evex", latency=4)
    vector(f"vpcmpu{suffix}", "66 0F3A 1E", f"{COMPARE} imm8", lane=size, only="evex", latency=4)
    vector(f"vpblendm{suffix}", "66 0F38 64", BINARY, lane=size, only="evex")
vector("vplzcntd", "66 0F38 44", UNARY, lane=4, only="evex")
vector("vpaddd", "66 0F FE", BINARY, "commutative", lane=4)
vector("vpaddq", "66 0F D4", BINARY, "commutative", lane=8)
vector("vpsubd", "66 0F FA", BINARY, lane=4)
vector("vpsubq", "66 0F FB", BINARY, lane=8)
vector("vpmuludq", "66 0F F4", BINARY, "commutative", lane=8, latency=3)
vector("vpmuldq", "66 0F38 28", BINARY, "commutative", lane=8, latency=3)
vector("vpmaddwd", "66 0F F5", BINARY, "commutative", latency=3)
vector("vpmaddubsw", "66 0F38 04", BINARY, latency=3)
vector("vpsllw.imm", "66 0F 71 /6", "=vvvv:v rr:v imm8")
vector("vpsrlw.imm", "66 0F 71 /2", "=vvvv:v rr:v imm8")
vector("vpsraw.imm", "66 0F 71 /4", "=vvvv:v rr:v imm8")
vector("vpdpbusd", "66 0F38 50", ACCUMULATE, lane=4, latency=4)
vector("vpdpwssd", "66 0F38 52", ACCUMULATE, "commutative", lane=4, latency=4)
vector("vprold.imm", "66 0F 72 /1", "=vvvv:v rr:v imm8", only="evex")
vector("vpand|vpandd", "66 0F DB", BINARY, "commutative", lane=4)
vector("vpandn|vpandnd", "66 0F DF", BINARY, lane=4)
vector("vpor|vpord", "66 0F EB", BINARY, "commutative", lane=4)
vector("vpxor|vpxord", "66 0F EF", BINARY, "commutative", lane=4)
vector("vpternlogd", "66 0F3A 25", f"{ACCUMULATE} imm8", lane=4, only="evex")
vector("vptestmd", "66 0F38 27", COMPARE, "commutative", lane=4, only="evex", latency=4)
vector("vptestnmd", "F3 0F38 27", COMPARE, "commutative", lane=4, only="evex", latency=4)

# Masks held in vectors.

vector("vpcmpeqd", "66 0F 76", BINARY, "commutative", only="vex")
vector("vpcmpeqq", "66 0F38 29", BINARY, "commutative", only="vex")
vector("vpcmpgtd", "66 0F 66", BINARY, only="vex")
vector("vpcmpgtq", "66 0F38 37", BINARY, only="vex")
vector("vblendvps", "66 0F3A 4A", f"{BINARY} is4:v", only="vex")
vector("vmovmskps", "0F 50", "=reg:r32 rr:v", only="vex", latency=5)
vector("vtestps", "66 0F38 0E", "reg:v rm:v", only="vex", latency=6)

# Shuffles.

vector("vpshufb", "66 0F38 00", BINARY)
vector("vpshufd", "66 0F 70", f"{UNARY} imm8", lane=4)
vector("vshufps", "0F C6", f"{BINARY} imm8", lane=4)
vector("vpblendd", "66 0F3A 02", f"{BINARY} imm8", only="vex")
vector("vpunpckldq", "66 0F 62", BINARY, lane=4)
vector("vpunpckhdq", "66 0F 6A", BINARY, lane=4)
vector("vperm2i128", "66 0F3A 46", f"{BINARY} imm8", only="vex", widths=(32,), latency=3)
vector("vpermd", "66 0F38 36", BINARY, lane=4, widths=BEYOND_XMM, latency=5)
vector("vpermq", "66 0F3A 00", f"{UNARY} imm8", WIDE, lane=8, widths=BEYOND_XMM, latency=5)
vector("vpermt2d", "66 0F38 7E", ACCUMULATE, lane=4, only="evex", latency=5)
vector("vpermi2d", "66 0F38 76", ACCUMULATE, lane=4, only="evex", latency=5)
vector("vpermi2b", "66 0F38 75", ACCUMULATE, only="evex", latency=5)

# Sequences that the emitter expands. machine.h gives their operands.

for name, latency in (
    ("enter", 1),
    ("leave", 1),
    ("zero", 1),
    ("fence", 30),
    ("gather", 30),
    ("gather_words", 30),
    ("scatter_words", 16),
    ("scatter", 16),
):
    define(name, "00", "", "", (), latency=latency)
