"""The vocabulary of the op tables: how an op and an attribute are declared."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    PURE = auto()  # a function of its operands: free to merge, move or drop
    READS = auto()  # reads memory or other changing state: may be dropped, not moved
    WRITES = auto()  # has an effect: never dropped
    CONVERGENT = auto()  # depends on which invocations are active: stays in its control flow
    PER_INVOCATION = auto()  # differs between invocations even when its operands do not
    SUBGROUP_UNIFORM = auto()  # the same for all active invocations even when its operands are not
    COMMUTATIVE = auto()  # in its first two operands
    ALU = auto()  # applies to each component; operands of a lesser shape are broadcast
    ADDRESSED = auto()  # its first four operands are an Address
    CONSTRUCT = auto()  # owns regions, parameters or results
    CALLBACK = auto()  # its region is a function that it calls for each element, yielding one value
    JUMP = auto()  # ends a region
    VARIADIC = auto()  # its last operand repeats any number of times
    COOPERATIVE = auto()  # works on cooperative matrices
    EXPENSIVE = auto()  # not worth computing on a path that does not need it


PURE, READS, WRITES = Trait.PURE, Trait.READS, Trait.WRITES
CONVERGENT, COMMUTATIVE, EXPENSIVE = (Trait.CONVERGENT, Trait.COMMUTATIVE, Trait.EXPENSIVE)
PER_INVOCATION, SUBGROUP_UNIFORM = Trait.PER_INVOCATION, Trait.SUBGROUP_UNIFORM

# Constraints on an operand's or a result's elements: a Scalar by name, or one of these classes.
# "same" is the type of the op's first operand that has a class.
CLASSES = ("any", "integer", "floating", "bits", "matrix", "cmat", "same")
SCALARS = ("none", "boolean", "i8", "i16", "i32", "i64", "f16", "f32", "f64")

ADDRESS = "base:i64 offset:i32 limit:i32 enable:boolean"


@dataclass(frozen=True)
class Attribute:
    name: str
    cpp_type: str
    names: tuple[str, ...] = ()
    is_mask: bool = False
    default: str | None = None


@dataclass(frozen=True)
class Operand:
    name: str
    constraint: str


@dataclass(frozen=True)
class Op:
    name: str
    result: str
    operands: tuple[Operand, ...]
    attributes: tuple[Attribute, ...]
    traits: Trait
    regions: int
    doc: str
    fold: str
    identity: str

    @property
    def cpp_name(self) -> str:
        """The name in C++, where some are keywords."""
        return self.name + "_" if self.name in ("if", "break", "continue") else self.name

    @property
    def takes_type(self) -> bool:
        """Whether the builder must be told the result's type."""
        return self.result in CLASSES and self.result != "same"


OPS: dict[str, Op] = {}
ATTRIBUTES: dict[str, Attribute] = {}
MAX_ATTRIBUTES = 8


def _declare(attribute: Attribute) -> Attribute:
    assert attribute.name not in ATTRIBUTES, attribute.name
    ATTRIBUTES[attribute.name] = attribute
    return attribute


def number(name: str, cpp_type: str = "uint32_t", default: str | None = None) -> Attribute:
    """An attribute that holds a number, a bool or an Op."""
    return _declare(Attribute(name, cpp_type, default=default))


def choice(name: str, cpp_type: str, names: str, default: str | None = None) -> Attribute:
    """An attribute that holds one of `names`, as a generated enum."""
    return _declare(Attribute(name, cpp_type, tuple(names.split()), default=default))


def mask(name: str, cpp_type: str, names: str, default: str | None = None) -> Attribute:
    """An attribute that holds any set of `names`, as a generated enum of bits."""
    return _declare(Attribute(name, cpp_type, tuple(names.split()), True, default))


def intrinsic(
    name: str,
    result: str,
    operands: str,
    traits: Trait,
    attributes: Sequence[Attribute] = (),
    doc: str = "",
    *,
    regions: int = 0,
    fold: str = "",
    identity: str = "",
) -> None:
    """Declares an op. `operands` is "name:constraint ...", and a trailing "..." repeats the last one."""
    if operands.endswith("..."):
        traits |= Trait.VARIADIC
    if operands.startswith(ADDRESS):
        traits |= Trait.ADDRESSED
    if regions:
        traits |= Trait.CONSTRUCT
    parsed = tuple(Operand(*operand.split(":")) for operand in operands.removesuffix("...").split())
    assert name not in OPS and len(attributes) <= MAX_ATTRIBUTES, name
    assert {result, *(operand.constraint for operand in parsed)} <= {*CLASSES, *SCALARS}, name
    OPS[name] = Op(name, result, parsed, tuple(attributes), traits, regions, doc, fold, identity)


def alu(
    name: str, result: str, operands: str, fold: str, traits: Trait = Trait.NONE, *, identity: str = "", doc: str = ""
) -> None:
    """Declares a component-wise op. `operands` lists constraints; the operands are called a, b, c and d.

    `fold` is its value in C++. There a float is a double, an integer is a zero-extended uint64_t with a
    signed twin (sa, sb, ...), and `bits` is the width of the first operand that has a class.
    `identity`, in the same terms, is the b for which the result is a.
    """
    named = " ".join(f"{letter}:{constraint}" for letter, constraint in zip("abcd", operands.split(), strict=False))
    intrinsic(name, result, named, traits | PURE | Trait.ALU, doc=doc, fold=fold, identity=identity)
