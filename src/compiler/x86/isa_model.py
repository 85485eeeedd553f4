"""What an entry of the x86 table holds, and the notation that isa.py writes entries in."""

import re
from dataclasses import dataclass

PREFIXES = {"66": 1, "F3": 2, "F2": 3}
MAPS = {"0F": 1, "0F38": 2, "0F3A": 3}

# Where an operand is encoded. "rm" takes a register or memory; "rr" and "mem" are the same field, restricted.
FIELDS = ("reg", "vvvv", "rm", "rr", "mem", "vsib", "opcode", "is4", "imm8", "imm32", "imm_wide")

# The register class of an operand. "r" and "v" follow the instruction's width.
CLASSES = {
    "r": "general",
    "r8": "general8",
    "r16": "general16",
    "r32": "general32",
    "r64": "general64",
    "v": "vector",
    "h": "half",
    "q": "quarter",
    "x": "xmm",
    "y": "ymm",
    "k": "mask",
    "": "none",
}

FLAGS = (
    "legacy",
    "vex",
    "evex",
    "vex_w",  # also REX.W of a legacy instruction whose width is fixed
    "evex_w",
    "sized",  # W says whether the general registers have 64 bits
    "long_vex",  # VEX.L is 1 whatever the width
    "conditional",  # the condition is added to the opcode and the name
    "locked",
    "short_immediate",  # opcode + 2 takes a sign-extended byte
    "maskable",
    "commutative",  # the last two sources
    "fused",  # one of three orders of a multiply-add
    "writes",  # the first operand is a result
    "reads",  # the first operand is a source
)


@dataclass(frozen=True)
class Operand:
    field: str
    register_class: str
    memory_size: int  # 0: that of the register class


@dataclass(frozen=True)
class Instruction:
    name: str
    mnemonic: str
    evex_mnemonic: str
    prefix: int
    map: int
    opcode: int
    digit: int
    operands: tuple[Operand, ...]
    flags: frozenset[str]
    widths: tuple[int, ...]  # in bytes
    broadcast: int  # the size of an embedded broadcast's element; 0 if there is none
    latency: int

    @property
    def two_address(self) -> bool:
        return {"reads", "writes"} <= self.flags and self.operands[0].field != "mem"

    @property
    def commutable(self) -> bool:
        """Whether the emitter can put the result in any register, by reordering or copying a source."""
        sources = sum(not operand.field.startswith("imm") for operand in self.operands)
        commutes = "fused" in self.flags or ("commutative" in self.flags and sources == 2)
        return self.two_address and (sources == 1 or commutes)


INSTRUCTIONS: list[Instruction] = []


def parse_operand(text: str) -> Operand:
    match = re.fullmatch(r"(\w+)(?::(\w*))?(?:/(\d+))?", text)
    assert match and match[1] in FIELDS, text
    return Operand(match[1], CLASSES[match[2] or ""], int(match[3] or 0))


def define(
    name: str,
    encoding: str,
    operands: str,
    flags: str,
    widths: tuple[int, ...],
    *,
    broadcast: int = 0,
    latency: int = 1,
) -> None:
    """Adds an entry.

    name: `mnemonic`, with `.suffix` to tell forms apart and `|other` where EVEX spells it differently.
    encoding: as in Intel's manual: `66 0F38 B8`, or `81 /4`.
    operands: `field:class/memory size`, in Intel order. The first starts with `=` if it is written, and
    with `+` if it is also read.
    """
    name, _, evex_mnemonic = name.partition("|")
    mnemonic = name.partition(".")[0]
    *escapes, opcode = (word for word in encoding.split() if word[0] != "/")
    access = {"=": ["writes"], "+": ["writes", "reads"]}.get(operands[:1], ["reads"])
    all_flags = frozenset(flags.split() + access)
    assert all_flags <= set(FLAGS), name
    INSTRUCTIONS.append(
        Instruction(
            name=name.replace(".", "_") + ("_" if name in ("and", "or", "xor", "not") else ""),
            mnemonic=mnemonic,
            evex_mnemonic=evex_mnemonic or mnemonic,
            prefix=sum(PREFIXES.get(word, 0) for word in escapes),
            map=sum(MAPS.get(word, 0) for word in escapes),
            opcode=int(opcode, 16),
            digit=int(encoding.partition("/")[2] or 0),
            operands=tuple(parse_operand(text) for text in operands.lstrip("=+").split()),
            flags=all_flags,
            widths=widths,
            broadcast=broadcast,
            latency=latency,
        )
    )
