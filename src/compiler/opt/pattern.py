"""The language of algebraic.py, and its translation to C++."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from compiler.ir.ops import OPS
from compiler.ir.table import Trait


@dataclass(frozen=True)
class Variable:
    name: str
    is_constant: bool = False


@dataclass(frozen=True)
class Computed:
    """A literal in a replacement, given as C++."""

    code: str


@dataclass(frozen=True)
class Node:
    op: str
    args: tuple["Term", ...]
    element: str  # a conversion's result in a replacement, as C++


Term = Node | Variable | Computed | int | float


class Ops:
    """op.iadd(a, b) is a Node."""

    def __getattr__(self, name: str) -> Callable[..., Node]:
        def node(*args: Term, to: str = "type") -> Node:
            assert len(args) == len(OPS[name].operands), name
            return Node(name, args, to)

        return node


@dataclass(frozen=True)
class Rule:
    pattern: Node
    replacement: Term
    condition: str
    # The Mode bits that no matched instruction may have, as C++.
    forbidden: str
    # Whether no sum or product wraps in the replacement if none does in the pattern.
    keeps_no_wrap: bool


def orderings(term: Term) -> Iterator[Term]:
    """The term with commutative operands either way round. Constants always stand on the right."""
    if not isinstance(term, Node):
        yield term
        return
    for args in itertools.product(*map(orderings, term.args)):
        yield Node(term.op, args, term.element)
        if Trait.COMMUTATIVE in OPS[term.op].traits:
            first, second = args[:2]
            is_constant = isinstance(second, int | float) or (isinstance(second, Variable) and second.is_constant)
            if not is_constant and not (isinstance(first, Variable) and isinstance(second, Variable)):
                yield Node(term.op, (second, first, *args[2:]), term.element)


def tests(term: Term, path: str, bound: dict[str, str], forbidden: str) -> Iterator[str]:
    """The C++ conditions under which `path` matches; fills `bound` with the variables' paths."""
    if isinstance(term, Node):
        if path != "instr":
            yield f"{path}->op == Op::{term.op}"
        if forbidden:
            yield f"!any({path}->mode & ({forbidden}))"
        for index, arg in enumerate(term.args):
            yield from tests(arg, f"args[{index}]" if path == "instr" else f"{path}->arg({index})", bound, forbidden)
    elif isinstance(term, Variable):
        if term.name in bound:
            yield f"{path} == {bound[term.name]}"
        elif term.is_constant:
            yield f"{path}->is_constant()"
        bound.setdefault(term.name, path)
    elif isinstance(term, float):
        yield f"equals_real({path}, {term!r})"
    else:
        assert isinstance(term, int)
        yield f"{path}->equals({int(term)})"


def node_paths(term: Term, path: str = "instr") -> Iterator[str]:
    if isinstance(term, Node):
        yield path
        for index, arg in enumerate(term.args):
            yield from node_paths(arg, f"{path}->arg({index})")


def build(term: Term) -> str:
    """The C++ that emits a replacement."""
    if isinstance(term, Node):
        element = [term.element] if OPS[term.op].takes_type else []
        return f"builder.{term.op}({', '.join([*element, *map(build, term.args)])})"
    if isinstance(term, Variable):
        return term.name
    if isinstance(term, Computed):
        return term.code
    return repr(term if isinstance(term, float) else int(term))
