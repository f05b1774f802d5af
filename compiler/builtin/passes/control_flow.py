"""Lowers structured control flow to branches."""

from collections.abc import Callable, Sequence

from mxfuzz.compiler.builtin.passes.emit import Int, segments
from mxfuzz.compiler.builtin.passes.rewrite import Rewriter
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Block, Op, Value, functions

Edge = tuple[Block, Sequence[Value]]


def _jump(block: Block, target: Block, values: Sequence[Value]) -> None:
    block.ops.append(make_op("cf.br", values, successors=[target]))


def _branch(block: Block, condition: Value, taken: Edge, other: Edge) -> None:
    attrs = {"operandSegmentSizes": segments(1, len(taken[1]), len(other[1]))}
    operands = [condition, *taken[1], *other[1]]
    block.ops.append(make_op("cf.cond_br", operands, (), attrs, successors=[taken[0], other[0]]))


def _if(op: Op, before: Block, after: Block) -> list[Block]:
    arms = [region[0] for region in op.regions if region]
    _branch(before, op.operands[0], (arms[0], ()), ([*arms, after][1], ()))
    for arm in arms:
        _jump(arm, after, arm.ops.pop().operands)
    return arms


def _for(op: Op, before: Block, after: Block) -> list[Block]:
    (start, stop, step, *carried), body = op.operands, op.regions[0][0]
    header, body.args = Block(body.args), []
    counter, *state = header.args
    _jump(before, header, [start, *carried])
    b = Rewriter({})
    b.block = header
    more = Int(b, counter).compare("ult" if "unsignedCmp" in op.attrs else "slt", Int(b, stop))
    _branch(header, more.value, (body, ()), (after, state))
    yielded, b.block = body.ops.pop().operands, body
    # Never step past the bound, where the counter could wrap.
    left = Int(b, stop) - Int(b, counter)
    _jump(body, header, [(Int(b, counter) + left.apply("minui", Int(b, step))).value, *yielded])
    return [header, body]


def _while(op: Op, before: Block, after: Block) -> list[Block]:
    (test,), (body,) = op.regions
    _jump(before, test, op.operands)
    condition, *values = test.ops.pop().operands
    _branch(test, condition, (body, values), (after, values))
    _jump(body, test, body.ops.pop().operands)
    return [test, body]


# Each ends the block before the op with a branch, and gives the blocks that go between it and the block after.
_LOWERINGS: dict[str, Callable[[Op, Block, Block], list[Block]]] = {"scf.if": _if, "scf.for": _for, "scf.while": _while}


def convert_scf_to_cf(module: Op) -> None:
    """Lower `scf.if`, `scf.for` and `scf.while` to branches."""
    for _, function in functions(module):
        region = function.regions[0]
        # New blocks are inserted later in the list, so this loop lowers nested ops too.
        for number, block in enumerate(region):
            at = next((at for at, op in enumerate(block.ops) if op.name in _LOWERINGS), None)
            if at is not None:
                op = block.ops[at]
                block.ops, after = block.ops[:at], Block(list(op.results), block.ops[at + 1 :])
                region[number + 1 : number + 1] = [*_LOWERINGS[op.name](op, block, after), after]
