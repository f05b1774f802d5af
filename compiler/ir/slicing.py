"""Cut one function and what it uses out of a module, so that other functions cannot affect its verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from mxfuzz.compiler.ir.attributes import Attribute, Symbol
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import FUNCTIONS, MODULES, Block, Form, Op, Program


def _names(attribute: Attribute) -> Iterator[str]:
    if isinstance(attribute, Symbol):
        yield attribute.path[-1]
    elif isinstance(attribute, tuple):
        yield from (name for item in attribute for name in _names(item))


class Slicer:
    """Indexes a module once. The programs that it makes share ops with the module."""

    def __init__(self, module: Op) -> None:
        self._module = module
        self._symbols: dict[Attribute, list[Op]] = defaultdict(list)
        self._places: dict[Op, tuple[int, Op]] = {}
        # What is neither a function nor a global, such as a transform script, stays in every program.
        self._others: list[Op] = []
        self._index(module)

    def _index(self, module: Op) -> None:
        for position, op in enumerate(module.children()):
            self._places[op] = position, module
            if op.name in FUNCTIONS or record_of(op).is_global:
                self._symbols[op.attrs.get("sym_name", "")].append(op)
            elif op.name in MODULES:
                self._index(op)
            else:
                self._others.append(op)

    def program(self, entry: tuple[str, ...], function: Op, public: bool = True) -> Program:
        """Cut out a function. It is made `public`, as passes may assume that they see every call of a private one."""
        pending = [function if function in self._places else self._module, *self._others]
        if pending[0] is self._module:
            return Program(self._module, entry)
        reached = set(pending)
        while pending:
            user = pending.pop()
            names = {name for op in (user, *user.walk()) for value in op.attrs.values() for name in _names(value)}
            found = {op for name in names for op in self._symbols.get(name, ())} - reached
            reached |= found
            pending += found
        members: dict[Op, set[Op]] = defaultdict(set)
        for op in reached:
            while op is not self._module:
                members[self._places[op][1]].add(op)
                op = self._places[op][1]

        def copy(op: Op) -> Op:
            if op is function and public:
                attrs = {name: value for name, value in op.attrs.items() if name != "sym_visibility"}
                return Op(Form.of(op.name, (), (), attrs, op.form.discardable), (), (), op.regions)
            if op not in members:
                return op
            kept = sorted(members[op], key=lambda member: self._places[member][0])
            return Op(op.form, (), (), [[Block([], list(map(copy, kept)))]])

        return Program(copy(self._module), entry)
