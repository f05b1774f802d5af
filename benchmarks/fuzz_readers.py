"""Coverage-guided fuzzing of both IR readers: any text gives IR that prints and reads back, or a `ParseError`.

    python benchmarks/fuzz_readers.py -max_total_time=600

Needs the `bench` extra. The options are libFuzzer's, and a failing input is saved in the current folder.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mxfuzz"]):
    from mxfuzz.compiler.ir.builder import make_function, make_module, make_op
    from mxfuzz.compiler.ir.custom.parser import parse
    from mxfuzz.compiler.ir.custom.pretty import print_custom
    from mxfuzz.compiler.ir.errors import ParseError
    from mxfuzz.compiler.ir.generic.printer import print_generic
    from mxfuzz.compiler.ir.generic.reader import read_generic
    from mxfuzz.compiler.ir.ops import Block, Op, functions, same_ir

EVERY_OP = Path(__file__).parent.parent / "tests/compiler/ir/every_op.mlir"


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(ParseError):
        print_custom(read_generic(text))
    try:
        module = parse(text)
    except ParseError:
        return
    assert same_ir(module, parse(print_custom(module)))
    assert same_ir(module, parse(print_generic(module)))


def alone(op: Op) -> Op:
    """A module of one op, since short inputs are fuzzed faster."""
    body = Block(list(dict.fromkeys(op.operands)), [op, make_op("func.return")])
    return make_module([make_function("f", [body], [])])


def seeds() -> list[str]:
    parts = EVERY_OP.read_text().split("// -----")
    modules = [parse(part) for part in parts]
    modules += [alone(op) for module in modules for _, function in functions(module) for op in function.children()]
    return [*parts, *map(print_custom, modules), *map(print_generic, modules)]


def main() -> None:
    with tempfile.TemporaryDirectory() as corpus:
        for number, text in enumerate(seeds()):
            Path(corpus, str(number)).write_text(text)
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", *sys.argv[1:]], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
