"""The parts that SM90 instruction forms are composed from: operand slots and modifier fields."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace


def bits(position: int, value: int) -> int:
    return value << position


def mask(position: int, width: int) -> int:
    return bits(position, (1 << width) - 1)


@dataclass(frozen=True)
class Choice:
    """One value of a modifier: its C++ enumerator and what the disassembly shows for it."""

    name: str
    value: int
    text: str


@dataclass(frozen=True)
class Modifier:
    """A field that selects a behaviour. A flag is a field of one bit, named in the enum `Flag`."""

    name: str
    position: int
    choices: tuple[Choice, ...]
    is_flag: bool = False

    @property
    def width(self) -> int:
        return max(choice.value for choice in self.choices).bit_length()


def choice(name: str, position: int, values: str, step: int = 1) -> Modifier:
    """Values count up by `step`: `RZ`, `b64=64` (enumerator=text), `rn=` (not shown), `-` (unused)."""
    choices = []
    for index, word in enumerate(values.split()):
        enumerator, renamed, text = word.partition("=")
        text = text if renamed else word
        if word != "-":
            choices.append(Choice(enumerator.lower(), index * step, text and "." + text))
    return Modifier(name, position, tuple(choices))


def flag(name: str, position: int, on: str, off: str = "") -> Modifier:
    return Modifier(name, position, (Choice("off", 0, off), Choice("on", 1, on)), is_flag=True)


@dataclass(frozen=True)
class Size:
    """A register count that depends on up to two modifiers; `count` takes their enumerators."""

    modifiers: tuple[Modifier, ...]
    count: Callable[..., int]


def size_by(modifier: Modifier, **counts: int) -> Size:
    return Size((modifier,), lambda name: counts.get(name, 1))


@dataclass(frozen=True)
class Slot:
    """Where an operand of one kind is encoded. Bit positions of 0 mean that the slot lacks the feature."""

    kind: str
    position: int
    width: int
    size: int | Size = 1
    negate: int = 0
    absolute: int = 0
    select: int = 0
    style: str = "plain"
    # Immediates: dropped low bits, and where the bits beyond `width` go.
    shift: int = 0
    high_position: int = 0
    high_width: int = 0
    is_signed: bool = False
    is_inverted: bool = False
    # Bits that say that the operand is of this kind.
    fixed: int = 0

    @property
    def select_width(self) -> int:
        return 1 if self.style == "half" else 2

    @property
    def mask(self) -> int:
        used = mask(self.position, self.width) | mask(self.high_position, self.high_width)
        for position, width in ((self.negate, 1), (self.absolute, 1), (self.select, self.select_width)):
            used |= mask(position, width) if position else 0
        return used


def gpr(position: int, size: int | Size = 1) -> Slot:
    return Slot("gpr", position, 8, size)


def ugpr(position: int, size: int | Size = 1) -> Slot:
    return Slot("ugpr", position, 6, size)


def predicate_result(position: int) -> Slot:
    return Slot("predicate", position, 3)


def predicate(position: int) -> Slot:
    return Slot("predicate", position, 3, negate=position + 3)


def immediate(position: int, width: int, style: str = "plain") -> Slot:
    return Slot("immediate", position, width, style=style)


def offset(position: int, width: int) -> Slot:
    return Slot("immediate", position, width, is_signed=True)


def constant(size: int | Size = 1) -> Slot:
    return Slot("constant", 38, 21, size)


def uniform(slot: Slot) -> Slot:
    if slot.kind == "gpr":
        return replace(slot, kind="ugpr", width=6)
    return replace(slot, kind="upredicate") if slot.kind == "predicate" else slot


@dataclass(frozen=True)
class Source:
    """An ALU source. One source of an instruction may be an immediate, a constant or a uniform register."""

    style: str = "plain"
    negate: bool = False
    absolute: bool = False
    select: bool = False
    size: int | Size = 1

    def slot(self, place: Slot, negate: int, absolute: int, select: int) -> Slot:
        return replace(
            place,
            size=self.size,
            style=self.style,
            negate=negate * self.negate,
            absolute=absolute * self.absolute,
            select=select * self.select,
        )

    def first(self) -> Slot:
        return self.slot(gpr(24), 72, 73, 74)

    def flexible(self, kind: str) -> Slot:
        if kind == "immediate":
            return replace(immediate(32, 32, self.style), size=self.size)
        places = {"gpr": gpr(32), "ugpr": replace(ugpr(32), fixed=bits(91, 1)), "constant": constant()}
        return self.slot(places[kind], 63, 62, 60)

    def last(self) -> Slot:
        return self.slot(gpr(64), 84, 83, 81) if self.style == "pair" else self.slot(gpr(64), 75, 74, 0)


@dataclass(frozen=True)
class Form:
    """One encoding of an instruction: its operands' slots, results first, and every constant bit."""

    fixed: int
    slots: tuple[Slot, ...]


@dataclass
class Row:
    """An instruction. `syntax` refers to operands as $0 to $9 and to modifiers as %0 to %9."""

    name: str
    unit: str
    syntax: str
    modifiers: list[Modifier]
    results: int
    forms: list[Form]
    effects: list[str] = field(default_factory=list)
    # The same operation on the uniform datapath.
    uniform_twin: str | None = None
    # Whether the guard is a uniform predicate.
    is_uniform: bool = False
    # The least stall count that may follow it.
    min_stall: int = 1
