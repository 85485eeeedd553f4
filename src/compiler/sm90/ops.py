"""IR ops that only the SM90 back end makes. Most are one machine instruction, and need no selection code."""

from collections.abc import Sequence
from dataclasses import dataclass

from compiler.ir.table import PURE, Attribute, Trait, intrinsic


@dataclass(frozen=True)
class Selection:
    row: str
    modifiers: str


SELECTIONS: dict[str, Selection] = {}


def instruction(
    name: str,
    result: str,
    operands: str,
    traits: Trait,
    attributes: Sequence[Attribute] = (),
    doc: str = "",
    *,
    row: str,
    modifiers: str = "{}",
) -> None:
    """Declares an op that is the row of isa.py with that name; `modifiers` is C++ on the IR's `instr`.

    The operands, then the attributes of type uint32_t, are the row's sources in order. A vector is a tuple.
    An address is three sources (index, base, offset), and its `enable` guards the instruction.
    """
    intrinsic(name, result, operands, traits, attributes, doc)
    SELECTIONS[name] = Selection(row, modifiers)


instruction(
    "sm90_permute",
    "i32",
    "a:i32 index:i32 b:i32",
    PURE,
    doc="Each nibble of the index picks a byte of b:a.",
    row="prmt",
)
