"""Checking IR against the ops' declarations and the rules of SSA."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mxfuzz.compiler.ir.custom.declaration import Body, Decl, Invalid, OpSlots, need, need_types
from mxfuzz.compiler.ir.custom.dialects import declarations
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.facts import UNKNOWN, record_of
from mxfuzz.compiler.ir.ops import FUNCTIONS, MODULES, Block, Op, Region, Value

ISOLATED = FUNCTIONS | MODULES


class VerifyError(InputError):
    """The IR is not valid. `op` is the op at fault."""

    def __init__(self, message: str, op: Op | None = None) -> None:
        super().__init__(message)
        self.op = op


def _successors(block: Block) -> Sequence[Block]:
    return block.ops[-1].successors if block.ops else ()


def _postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, iter(_successors(entry)))]
    while stack:
        block = next((block for block in stack[-1][1] if block not in seen), None)
        if block is None:
            order.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, iter(_successors(block))))
    return order


def _dominator_tree(entry: Block) -> dict[Block, list[Block]]:
    """The blocks that each reachable block directly dominates (Cooper, Harvey and Kennedy, 2001)."""
    order = _postorder(entry)
    number = {block: position for position, block in enumerate(order)}
    sources: list[list[int]] = [[] for _ in order]
    for position, block in enumerate(order):
        for target in _successors(block):
            sources[number[target]].append(position)
    root = len(order) - 1
    parent, changed = {root: root}, True
    while changed:
        changed = False
        for position in reversed(range(root)):
            common, *others = (source for source in sources[position] if source in parent)
            for other in others:
                while common != other:
                    common, other = (parent[common], other) if common < other else (common, parent[other])
            changed |= parent.get(position) != common
            parent[position] = common
    tree: dict[Block, list[Block]] = {block: [] for block in order}
    for position in range(root):
        tree[order[parent[position]]].append(order[position])
    return tree


def _defined(block: Block) -> Iterator[Value]:
    yield from block.args
    for op in block.ops:
        yield from op.results


def _check_body(region: Region, body: Body) -> None:
    need(region or body.may_be_empty, "has an empty region")
    need(len(region) <= 1 or body.many_blocks, "has a region of more than one block")
    if region and body.args is not None:
        need_types([arg.type for arg in region[0].args], body.args, "the arguments of its region")
    for block in region:
        last = block.ops[-1] if block.ops else None
        record = record_of(last) if last else UNKNOWN
        if not body.exits:
            need(not record.terminator, "cannot end with a terminator")
        elif last and last.name in body.exits:
            if body.yields is not None:
                need_types(last.form.operands, body.yields, f"the operands of its {last.name}")
        else:
            # An op without a record may be a terminator.
            branches = (
                body.many_blocks
                and last
                and (last.successors or record is UNKNOWN or (record.terminator and last.name not in declarations()))
            )
            need(branches, f"has a block that does not end with {body.exits[0]}")


def check_op(op: Op, decl: Decl) -> OpSlots:
    """Check what concerns one op, its successors and the outline of its regions. Raises `Invalid`."""
    view = decl.view(op.form)
    bodies, branches = decl.bodies(view, op), decl.branches(view)
    if len(op.regions) != len(bodies) or len(op.successors) != len(branches):
        raise Invalid(f"must have {len(bodies)} regions and {len(branches)} successors")
    for region, body in zip(op.regions, bodies, strict=True):
        _check_body(region, body)
    for block, types in zip(op.successors, branches, strict=True):
        need_types(types, [arg.type for arg in block.args], "the values passed to a block")
    return view


class _Verifier:
    def __init__(self) -> None:
        self.visible: set[Value] = set()
        self.tables: dict[Op, dict[str, Op]] = {}
        self.module: Op | None = None

    def symbols(self, module: Op) -> dict[str, Op]:
        if module not in self.tables:
            table = self.tables[module] = {}
            for op in module.children():
                name = op.attrs.get("sym_name")
                if isinstance(name, str) and table.setdefault(name, op) is not op:
                    raise VerifyError(f"{op.name}: the symbol @{name} is defined twice", op)
        return self.tables[module]

    def lookup(self, path: Sequence[str]) -> Op:
        found = self.module
        for name in path:
            found = found and self.symbols(found).get(name)
        if found is None:
            raise Invalid(f"the symbol @{'::@'.join(path)} is not defined")
        return found

    def op(self, op: Op, last: bool) -> None:
        try:
            need(self.visible.issuperset(op.operands), "uses a value whose definition does not dominate it")
            need_types([value.type for value in op.operands], op.form.operands, "the operands")
            need_types([value.type for value in op.results], op.form.results, "the results")
            decl = declarations().get(op.name)
            need(last or not (op.successors or record_of(op).terminator), "must be the last op of its block")
            if op.regions:
                self.regions(op)
            if decl:
                decl.links(check_op(op, decl), self.lookup)
        except Invalid as error:
            raise VerifyError(f"{op.name}: {error}", op) from None

    def regions(self, op: Op) -> None:
        visible, module = self.visible, self.module
        if op.name in ISOLATED:
            self.visible = set()
        if op.name in MODULES:
            self.module = op
            self.symbols(op)
        for region in filter(None, op.regions):
            self.region(region)
        self.visible, self.module = visible, module

    def region(self, region: Region) -> None:
        targets = {target for block in region for target in _successors(block)}
        need(targets.issubset(region[1:]), "has a branch to its entry block, or out of its region")
        tree = _dominator_tree(region[0])
        stack = [(region[0], True)]
        while stack:
            block, entering = stack.pop()
            if entering:
                self.block(block)
                stack += [(block, False), *((child, True) for child in tree[block])]
            else:
                self.visible.difference_update(_defined(block))
        # Every block dominates one that cannot be reached.
        if unreachable := [block for block in region if block not in tree]:
            values = [value for block in region for value in _defined(block)]
            self.visible.update(values)
            for block in unreachable:
                self.block(block)
            self.visible.difference_update(values)

    def block(self, block: Block) -> None:
        self.visible.update(block.args)
        for op in block.ops:
            self.op(op, op is block.ops[-1])
            self.visible.update(op.results)


def verify(module: Op) -> None:
    """Check every op. Raises `InputError` for the first that is not valid."""
    _Verifier().op(module, True)
