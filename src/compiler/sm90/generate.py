"""Turns the table into the pieces of C++ that the templates lay out."""

from collections.abc import Hashable, Iterable
from itertools import product
from typing import Generic, TypeVar

from compiler.sm90.fields import Form, Modifier, Row, Size, Slot, mask
from compiler.sm90.isa import ROWS

T = TypeVar("T", bound=Hashable)

GUARD_MASK = mask(12, 4)
CONTROL_MASK = mask(105, 23)


class Pool(Generic[T]):
    """A C++ array of runs of entries, in which equal runs are shared."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries: list[T] = []
        self.runs: dict[tuple[T, ...], int] = {}

    def start(self, entries: Iterable[T]) -> int:
        run = tuple(entries)
        if run not in self.runs:
            self.runs[run] = len(self.entries)
            self.entries += run
        return self.runs[run]

    def span(self, entries: Iterable[T]) -> str:
        run = tuple(entries)
        return f"{{{self.name} + {self.start(run)}, {len(run)}}}" if run else "{}"


def merged_modifiers() -> dict[str, Modifier]:
    """Rows may allow different values of one modifier, and spell them differently."""
    merged: dict[str, Modifier] = {}
    for modifier in (modifier for row in ROWS for modifier in row.modifiers):
        known = merged.setdefault(modifier.name, modifier)
        choices = {choice.name: choice for choice in known.choices}
        assert known.position == modifier.position, modifier.name
        for choice in modifier.choices:
            assert choices.setdefault(choice.name, choice).value == choice.value, modifier.name
        ordered = tuple(sorted(choices.values(), key=lambda choice: choice.value))
        merged[modifier.name] = Modifier(modifier.name, modifier.position, ordered, modifier.is_flag)
    return merged


MODIFIERS = merged_modifiers()


def field(modifier: Modifier) -> str:
    return f"{{{modifier.position}, {MODIFIERS[modifier.name].width}}}"


def word(value: int) -> str:
    return f"{{{value & mask(0, 64):#x}, {value >> 64:#x}}}"


def size_table(size: int | Size) -> list[int]:
    """Indexed by the modifiers' values side by side, the first one highest."""
    if isinstance(size, int):
        return [size]
    merged = [MODIFIERS[modifier.name] for modifier in size.modifiers]
    names = [{choice.value: choice.name for choice in modifier.choices} for modifier in merged]
    table = []
    for values in product(*(range(1 << modifier.width) for modifier in merged)):
        chosen = [known.get(value) for known, value in zip(names, values, strict=True)]
        table.append(0 if None in chosen else size.count(*chosen))
    return table


class Tables:
    def __init__(self) -> None:
        self.sizes = Pool[int]("kSizes")
        self.slots = Pool[str]("kSlots")
        self.forms = Pool[str]("kForms")
        self.choices = Pool[str]("kChoices")
        self.modifiers = Pool[str]("kModifiers")
        self.rows = [self.row(row) for row in ROWS]

    def slot(self, slot: Slot) -> str:
        size = slot.size
        size_fields = ", ".join(map(field, size.modifiers)) if isinstance(size, Size) else ""
        return (
            f"{{Kind::{slot.kind}, Style::{slot.style}, {{{slot.position}, {slot.width}}}, "
            f"{{{slot.high_position}, {slot.high_width}}}, {{{slot.negate}, {int(slot.negate > 0)}}}, "
            f"{{{slot.absolute}, {int(slot.absolute > 0)}}}, "
            f"{{{slot.select}, {slot.select_width * (slot.select > 0)}}}, {slot.shift}, "
            f"{str(slot.is_signed).lower()}, {str(slot.is_inverted).lower()}, {{{size_fields}}}, "
            f"kSizes + {self.sizes.start(size_table(size))}}}"
        )

    def form(self, row: Row, form: Form) -> str:
        fixed, variable = form.fixed, GUARD_MASK | CONTROL_MASK
        for slot in form.slots:
            fixed |= slot.fixed
        for used in [slot.mask for slot in form.slots] + [
            mask(modifier.position, modifier.width) for modifier in row.modifiers
        ]:
            assert not used & (variable | fixed), f"{row.name}: fields overlap"
            variable |= used
        return f"{{{word(fixed)}, {word(variable)}, {self.slots.span(map(self.slot, form.slots))}}}"

    def modifier(self, modifier: Modifier) -> str:
        choices = self.choices.span(f'{{{choice.value}, "{choice.text}"}}' for choice in modifier.choices)
        return f"{{{{{modifier.position}, {modifier.width}}}, {choices}}}"

    def row(self, row: Row) -> str:
        effects = " | ".join("k" + effect.title().replace("_", "") for effect in row.effects) or "0"
        return (
            f'{{"{row.name}", "{row.syntax}", Unit::{row.unit}, {row.results}, {row.min_stall}, '
            f"{str(row.is_uniform).lower()}, {effects}, Opcode::{row.uniform_twin or row.name}, "
            f"{self.forms.span(self.form(row, form) for form in row.forms)}, "
            f"{self.modifiers.span(map(self.modifier, row.modifiers))}}}"
        )
