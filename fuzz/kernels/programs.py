"""Generates whole kernels as `linalg` text, each with flags that tune the compiler, and proposes smaller ones."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

from mxfuzz.compiler.interface import Flags
from mxfuzz.compiler.ir.formats import FORMATS
from mxfuzz.oracles.amd.chips import CHIPS

Kind = Literal["matmul", "scaled", "dequantize", "reduce", "softmax"]
_KINDS: tuple[Kind, ...] = ("matmul",) * 5 + ("scaled",) * 4 + ("dequantize", "reduce", "softmax")
# The elements along k that share a scale.
_BLOCK = 32
# Of a matmul that follows the first.
_SECOND_COLUMNS = 16
_WHOLE_TILES, _RAGGED = (16, 32, 48, 64, 96, 128), (1, 2, 3, 7, 15, 17, 31, 33, 47, 65, 100)
# At most one of each row is drawn.
_TUNING = (
    ("--iree-opt-level=O2", "--iree-opt-level=O3"),
    ("--iree-dispatch-creation-enable-aggressive-fusion",),
    ("--iree-dispatch-creation-enable-split-reduction",),
    ("--iree-opt-generalize-matmul",),
    ("--iree-opt-data-tiling",),
    ("--iree-dispatch-creation-split-matmul-reduction=2", "--iree-dispatch-creation-split-matmul-reduction=4"),
    ("--iree-stream-partitioning-favor=min-peak-memory", "--iree-stream-partitioning-favor=max-concurrency"),
)
_GPU_TUNING = (
    tuple(f"--iree-llvmgpu-prefetch-num-stages={stages}" for stages in range(4)),
    ("--iree-llvmgpu-enable-shared-memory-reuse",),
    ("--iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false",),
    ("--iree-codegen-llvmgpu-use-reduction-vector-distribution=false",),
    ("--iree-codegen-reorder-workgroups-strategy=transpose",),
    ("--iree-llvmgpu-set-workgroup-distribution-along=y", "--iree-llvmgpu-set-workgroup-distribution-along=z"),
)


@dataclass(frozen=True)
class Recipe:
    """One kernel. `k` is the length of its sums, and only a matmul has `n`. The defaults are the plainest choices."""

    kind: Kind
    element: str
    m: int
    n: int
    k: int
    accumulator: str = "f32"
    batch: int = 0
    # Whether A is stored as K x M, and B as K x N. A reduction's operand counts as A.
    a_transposed: bool = False
    b_transposed: bool = False
    # Those of "m", "n" and "k" whose size is left open.
    dynamic: str = ""
    # Whether the sum starts from an argument, and not from zero.
    accumulates: bool = False
    epilogue: Literal["", "bias", "residual", "relu", "silu", "truncate", "matmul"] = ""
    combiner: Literal["addf", "maximumf"] = "addf"
    flags: Flags = ()

    def smaller(self) -> Iterator[Recipe]:
        """Simpler kernels, the boldest first."""
        plain = Recipe(self.kind, self.element, self.m, self.n, self.k)
        found = [replace(plain, m=min(self.m, 16), n=min(self.n, 16), k=min(self.k, 128)), plain]
        found += [replace(self, flags=tuple(other for other in self.flags if other != flag)) for flag in self.flags]
        found += [replace(self, **{field.name: getattr(plain, field.name)}) for field in fields(self)]
        unit = _BLOCK if self.kind in ("scaled", "dequantize") else 1
        for name, least in (("m", 1), ("n", 1), ("k", unit)):
            size = getattr(self, name)
            sizes = {least, max(16, least), size // (2 * least) * least}
            found += [replace(self, **{name: other}) for other in sorted(sizes) if 0 < other < size]  # type: ignore[arg-type]
        return (recipe for recipe in dict.fromkeys(found) if recipe != self)

    def text(self) -> str:
        return _Writer(self).function()


def draw(rng: random.Random, target: str) -> Recipe:
    chip = CHIPS.get(target)
    eight_bit = [fmt.name for fmt in chip.eight_bit.values()] if chip else ["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ"]
    kind = rng.choice(_KINDS)
    m, n, k = (rng.choice(_RAGGED if rng.random() < 0.3 else _WHOLE_TILES) for _ in range(3))
    rows = (*_TUNING, *(_GPU_TUNING if chip else ()))
    recipe = Recipe(kind, "f32", m, 1, k, flags=tuple(rng.choice(row) for row in rows if rng.random() < 0.1))
    if kind in ("reduce", "softmax"):
        recipe = replace(recipe, m=min(m, 33), k=k * rng.choice((1, 4, 8)), dynamic=rng.choice(("", "", "", "m", "k")))
        recipe = replace(recipe, element=rng.choice(("f32", "f32", "f16")), a_transposed=rng.random() < 0.2)
        return replace(recipe, combiner=rng.choice(("addf", "maximumf"))) if kind == "reduce" else recipe
    if kind == "matmul":
        element = rng.choice(["f16", "f16", "bf16", "f32", "i8", *eight_bit])
        accumulator = "i32" if element == "i8" else "f16" if element == "f16" and rng.random() < 0.2 else "f32"
        recipe = replace(recipe, element=element, accumulator=accumulator, k=k * rng.choice((1, 1, 2, 4, 8)))
        recipe = replace(recipe, a_transposed=rng.random() < 0.25, b_transposed=rng.random() < 0.5)
        recipe = replace(recipe, dynamic=rng.choice(("m", "n", "k", "mnk")) if rng.random() < 0.15 else "")
    else:
        blocks = rng.choice((1, 2, 3, 4, 4, 5, 8, 8, 16))
        recipe = replace(recipe, element=rng.choice(["f4E2M1FN", "f4E2M1FN", *eight_bit]), k=_BLOCK * blocks)
        recipe = replace(recipe, dynamic="m" if rng.random() < 0.08 else "")
        if kind == "dequantize":
            return replace(recipe, accumulator=rng.choice(("f32", "f32", "bf16", "f16")))
    recipe = replace(recipe, n=n, batch=rng.choice((0, 0, 0, 0, 2, 3)), accumulates=rng.random() < 0.2)
    if recipe.accumulator == "f32" and rng.random() < 0.3:
        recipe = replace(recipe, epilogue=rng.choice(("bias", "residual", "relu", "silu", "truncate", "matmul")))
    if rng.random() < 0.04:
        # The compiler has other schedules for several workgroups of the largest tiles.
        recipe = replace(recipe, m=rng.choice((192, 256)), n=rng.choice((128, 256)), k=min(recipe.k, 256), batch=0)
    # Without matrix cores each cell of the result gets a workgroup, which is slow to simulate.
    if chip and (recipe.dynamic or (kind == "scaled" and not chip.scaled)):
        recipe = replace(recipe, m=min(m, 17), n=min(n, 16), k=min(recipe.k, 160))
    return recipe


class _Writer:
    """A value is a name, and its loops are a string with a letter for each axis: `z` is the batch, `b` the block."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        sizes = {"z": recipe.batch, "m": recipe.m, "n": recipe.n, "k": recipe.k, "b": recipe.k // _BLOCK, "e": _BLOCK}
        sizes["p"] = _SECOND_COLUMNS
        self._sizes = {loop: "?" if loop in recipe.dynamic else str(size) for loop, size in sizes.items()}
        self._arguments: list[str] = []
        self._lines: list[str] = []
        self._values: dict[str, tuple[str, str]] = {}
        self._measured: set[str] = set()

    def _tensor(self, loops: str, element: str) -> str:
        return f"tensor<{'x'.join([*(self._sizes[loop] for loop in loops), element])}>"

    def _type(self, name: str) -> str:
        return self._tensor(*self._values[name])

    def _define(self, name: str, loops: str, element: str, op: str) -> str:
        self._values[name] = loops, element
        self._lines.append(f"%{name} = {op}")
        return name

    def _dynamic_sizes(self, loops: str) -> str:
        return ", ".join(f"%{loop}" for loop in loops if loop in self._recipe.dynamic)

    def _argument(self, name: str, loops: str, element: str) -> str:
        """Floats of 8 bits and fewer are passed as bytes."""
        width = FORMATS[element].width if element in FORMATS else 32
        passed = f"{name}_bytes" if width <= 8 else name
        type_ = self._tensor(loops, "i8" if width <= 8 else element)
        type_ = type_.replace(f"{_BLOCK}xi8", f"{_BLOCK // 2}xi8") if width == 4 else type_
        self._arguments.append(f"%{passed}: {type_}")
        for axis, loop in enumerate(loops):
            if loop in self._recipe.dynamic and loop not in self._measured:
                self._measured.add(loop)
                self._lines.append(f"%axis_{loop} = arith.constant {axis} : index")
                self._lines.append(f"%{loop} = tensor.dim %{passed}, %axis_{loop} : {type_}")
        self._values[name] = loops, element
        if width <= 8:
            sizes = f"{{{self._dynamic_sizes(loops)}}}".replace("{}", "")
            self._lines.append(
                f"%{name} = iree_tensor_ext.bitcast %{passed} : {type_}{sizes} -> {self._type(name)}{sizes}"
            )
        return name

    def _empty(self, name: str, loops: str, element: str) -> str:
        op = f"tensor.empty({self._dynamic_sizes(loops)}) : {self._tensor(loops, element)}"
        return self._define(name, loops, element, op)

    def _filled(self, loops: str, element: str, value: str) -> str:
        type_ = self._type(self._empty("empty", loops, element))
        self._lines.append(f"%start = arith.constant {value} : {element}")
        op = f"linalg.fill ins(%start : {element}) outs(%empty : {type_}) -> {type_}"
        return self._define("init", loops, element, op)

    def _operands(self, loops: str, inputs: Sequence[str], output: str) -> tuple[str, str]:
        """The indexing maps, and `ins` with `outs`."""
        maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(self._values[v][0])})>" for v in (*inputs, output))
        given = f"{', '.join(f'%{name}' for name in inputs)} : {', '.join(map(self._type, inputs))}"
        return f"indexing_maps = [{', '.join(maps)}]", f"ins({given}) outs(%{output} : {self._type(output)})"

    def _generic(self, name: str, loops: str, inputs: Sequence[str], output: str, *body: str) -> str:
        """In `body`, the operands' elements are `%x0`, `%x1`, ..., and the last op defines `%y`."""
        (maps, operands), (kept, element) = self._operands(loops, inputs, output), self._values[output]
        kinds = ", ".join('"parallel"' if loop in kept else '"reduction"' for loop in loops)
        arguments = ", ".join(f"%x{at}: {self._values[value][1]}" for at, value in enumerate((*inputs, output)))
        self._define(name, kept, element, f"linalg.generic {{{maps},")
        self._lines += [f"    iterator_types = [{kinds}]}}", f"    {operands} {{", f"^bb0({arguments}):"]
        self._lines += [*(f"  {op}" for op in body), f"  linalg.yield %y : {element}", f"}} -> {self._type(output)}"]
        return name

    def _matmul(self) -> str:
        r, z = self._recipe, "z" * bool(self._recipe.batch)
        if r.kind == "scaled":
            inputs = [self._argument(name, f"{z}{loop}be", r.element) for name, loop in ("am", "bn")]
            inputs += [self._argument(f"{name}_scales", f"{z}{loop}b", "f8E8M0FNU") for name, loop in ("am", "bn")]
        else:
            inputs = [self._argument("a", z + ("km" if r.a_transposed else "mk"), r.element)]
            inputs.append(self._argument("b", z + ("kn" if r.b_transposed else "nk"), r.element))
        zero = "0" if r.accumulator == "i32" else "0.0"
        start = (
            self._argument("c", f"{z}mn", r.accumulator)
            if r.accumulates
            else self._filled(f"{z}mn", r.accumulator, zero)
        )
        if r.kind == "matmul":
            maps, operands = self._operands(f"{z}mnk", inputs, start)
            op = f"linalg.{'batch_' * bool(z)}matmul {maps}\n      {operands} -> {self._type(start)}"
            return self._define("sum", f"{z}mn", r.accumulator, op)
        body = [f"%w{i} = arith.scaling_extf %x{i}, %x{i + 2} : {r.element}, f8E8M0FNU to f32" for i in range(2)]
        body += ["%product = arith.mulf %w0, %w1 : f32", "%y = arith.addf %x4, %product : f32"]
        return self._generic("sum", f"{z}mnbe", inputs, start, *body)

    def _epilogue(self, value: str) -> str:
        kind, loops = self._recipe.epilogue, self._values[value][0]
        if kind == "matmul":
            inputs, start = [value, self._argument("w", "np", "f32")], self._argument("d", f"{loops[:-1]}p", "f32")
            body = ["%product = arith.mulf %x0, %x1 : f32", "%y = arith.addf %x2, %product : f32"]
            return self._generic("result", f"{loops[:-1]}pn", inputs, start, *body)
        added = {"bias": "n", "residual": loops}.get(kind)
        inputs = [value, self._argument(kind, added, "f32")] if added else [value]
        body = {
            **{name: ["%y = arith.addf %x0, %x1 : f32"] for name in ("bias", "residual")},
            "silu": [
                "%one = arith.constant 1.0 : f32",
                "%minus = arith.negf %x0 : f32",
                "%exp = math.exp %minus : f32",
                "%divisor = arith.addf %exp, %one : f32",
                "%y = arith.divf %x0, %divisor : f32",
            ],
            "relu": ["%zero = arith.constant 0.0 : f32", "%y = arith.maximumf %x0, %zero : f32"],
            "truncate": ["%y = arith.truncf %x0 : f32 to bf16"],
        }[kind]
        return self._generic(
            "result", loops, inputs, self._empty("out", loops, "bf16" if kind == "truncate" else "f32"), *body
        )

    def _body(self) -> str:
        r = self._recipe
        if r.kind in ("matmul", "scaled"):
            return self._epilogue(self._matmul()) if r.epilogue else self._matmul()
        if r.kind == "dequantize":
            inputs = self._argument("a", "mbe", r.element), self._argument("scales", "mb", "f8E8M0FNU")
            op = f"%y = arith.scaling_extf %x0, %x1 : {r.element}, f8E8M0FNU to {r.accumulator}"
            return self._generic("result", "mbe", inputs, self._empty("out", "mbe", r.accumulator), op)
        loops = "km" if r.a_transposed else "mk"
        type_ = self._type(self._argument("a", loops, r.element))
        if r.kind == "reduce":
            start = self._filled("m", "f32", "0.0" if r.combiner == "addf" else "0xFF800000")
            widening = [] if r.element == "f32" else [f"%wide = arith.extf %x0 : {r.element} to f32"]
            step = f"%y = arith.{r.combiner} %x1, %{'wide' if widening else 'x0'} : f32"
            return self._generic("result", "mk", ["a"], start, *widening, step)
        self._empty("out", loops, r.element)
        op = f"linalg.softmax dimension({loops.index('k')}) ins(%a : {type_}) outs(%out : {type_}) -> {type_}"
        return self._define("result", loops, r.element, op)

    def function(self) -> str:
        result = self._body()
        lines = "".join(f"  {line}\n" for line in (*self._lines, f"return %{result} : {self._type(result)}"))
        return f"func.func @f({', '.join(self._arguments)}) -> {self._type(result)} {{\n{lines}}}\n"
