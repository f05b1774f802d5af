"""Runs the host side of a module that `iree-compile --compile-to=executable-targets` printed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from mxfuzz.compiler.ir.attributes import Attribute, Dense, Number, Symbol
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Block, Op, Program, Value, functions
from mxfuzz.compiler.ir.types import FunctionType, Scalar, TensorType, Type, shape_of
from mxfuzz.oracles.amd.races import KernelFault
from mxfuzz.oracles.dialects.launch import fresh_buffer
from mxfuzz.oracles.launch.grid import Binding, Device, Launch
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Spec, as_list, kernel_of, width_of
from mxfuzz.oracles.machine.values import POISON, Array, Lanes, Unsupported, all_lanes, dtype, full, wrap

# In `resource_accesses`.
_WRITE = 2
# So that a loop that never ends is given up in some seconds.
_MOST_OPS = 100_000


class Tensor(NamedTuple):
    """An argument or a result, with a batch axis of one."""

    element: Scalar
    value: Lanes

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.bits.shape[:-1]


@dataclass(eq=False)
class _Resource:
    name: str
    binding: Binding
    freed: bool = False


# Timepoints, devices and the like are `None`: commands run in order, so nothing waits.
_HostValue: TypeAlias = Lanes | Tensor | _Resource | None
_T = TypeVar("_T")


def chip_of(module: Op) -> str | None:
    """The chip that the module's executables are for."""
    targets = (str(op.attrs.get("target")) for op in module.walk() if op.name == "hal.executable.variant")
    return next((found[1] for target in targets if (found := re.search(r'arch = "(gfx\w+)"', target))), None)


def bytes_of(type_: Type) -> int:
    """Of one element of a tensor that crosses the ABI."""
    if width_of(type_) not in (1, 8, 16, 32, 64):
        raise Unsupported(f"an argument or a result of {type_}: pass bytes, and retype them with a bitcast")
    return dtype(width_of(type_)).itemsize


def _named(parent: Op, name: str) -> Op:
    found = next((op for op in parent.children() if op.attrs.get("sym_name") == name), None)
    if found is None:
        raise Unsupported(f"@{name}, which the compiled module lacks")
    return found


class Host:
    """One call. Commands run in the order of the text. Raises `KernelFault` and `Unsupported`.

    `earlier` has modules from an earlier stage of compilation, whose kernels run in place of those of the same names.
    """

    def __init__(self, module: Op, function: str, device: Device, earlier: Sequence[Op] = ()) -> None:
        self._earlier = {path[-1]: Program(code, path) for code in earlier for path, _ in functions(code)}
        self._module, self._function, self._device = module, _named(module, function), device
        self._machine = Machine(Program(module, (function,)), device.setup, 1)
        self._values: dict[Value, _HostValue] = {}
        self._globals: dict[Symbol, _HostValue] = {}
        self._callers = [self._function]
        self._allocations = self._ops_run = 0
        self._concurrent = False

    def call(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        """A scalar is passed and returned as a tensor of rank 0."""
        body = self._function.regions[0]
        fences = [None for parameter in body[0].args[len(arguments) :] if "hal.fence" in str(parameter.type)]
        if len(body[0].args) != len(arguments) + len(fences):
            raise Unsupported("a host function that takes more than the source's arguments")
        for op in self._module.children():
            if op.name == "util.initializer":
                self._run(op.regions[0][0], [])
            elif op.name == "util.global" and isinstance(value := op.attrs.get("initial_value"), Number):
                self._globals[Symbol((str(op.attrs["sym_name"]),))] = full(value.bits, width_of(value.type))
        given = [_as_parameter(*pair) for pair in zip(arguments, body[0].args, strict=False)] + fences
        types = Spec(self._function.form).attr("function_type", FunctionType).results
        return [
            Tensor(type_, _of_kind(Lanes, result)) if isinstance(type_, Scalar) else _of_kind(Tensor, result)
            for result, type_ in zip(self._run(body[0], given), types, strict=True)
        ]

    def _run(self, block: Block, arguments: Sequence[_HostValue]) -> list[_HostValue]:
        """From this block on, through any branches."""
        while True:
            self._values.update(zip(block.args, arguments, strict=True))
            self._ops_run += len(block.ops)
            if self._ops_run > _MOST_OPS:
                raise Unsupported(f"a host function past the limit of {_MOST_OPS:,} ops")
            for op in block.ops[:-1]:
                self._values.update(zip(op.results, _HOST_OPS.get(op.name, Host._scalar_op)(self, op), strict=True))
            end, way, passed = block.ops[-1], 0, block.ops[-1].operands
            if end.name == "cf.cond_br":
                way = 1 - self._numbers(end.operands[:1])[0]
                passed = end.operands[Spec(end.form).segments()[1 + way]]
            elif end.successors and end.name != "cf.br":
                raise Unsupported(f"the op {end.name} on the host")
            arguments = [self._values[value] for value in passed]
            if not end.successors:
                return arguments
            block = end.successors[way]

    def _call(self, op: Op) -> Sequence[_HostValue]:
        callee = _named(self._module, Spec(op.form).attr("callee", Symbol).path[-1])
        if not callee.regions[0] or callee in self._callers:
            raise Unsupported("a host function that calls itself, or a function without a body")
        self._callers.append(callee)
        results = self._run(callee.regions[0][0], [self._values[value] for value in op.operands])
        self._callers.pop()
        return results

    def _select(self, op: Op) -> Sequence[_HostValue]:
        return [self._values[op.operands[2 - self._numbers(op.operands[:1])[0]]]]

    def _load_global(self, op: Op) -> Sequence[_HostValue]:
        return [self._globals.get(Spec(op.form).attr("global", Symbol))]

    def _store_global(self, op: Op) -> Sequence[_HostValue]:
        self._globals[Spec(op.form).attr("global", Symbol)] = self._values[op.operands[0]]
        return []

    def _constants(self, op: Op) -> Sequence[_HostValue]:
        value = op.attrs["value"]
        data = np.concatenate([_packed(part) for part in (value if isinstance(value, tuple) else (value,))])
        return [self._holding("the constants", data)]

    def _map_constants(self, op: Op) -> Sequence[_HostValue]:
        """It always succeeds."""
        return [full(1, 1), self._part(op.operands[0], op.operands[1])]

    def _load(self, op: Op) -> Sequence[_HostValue]:
        type_ = op.results[0].type
        if not isinstance(type_, Scalar):
            raise Unsupported(f"a load of {type_} on the host")
        return [self._read(op.operands[0], self._numbers(op.operands[2:3])[0], type_, []).value]

    def _store(self, op: Op) -> Sequence[_HostValue]:
        stored = self._get(Lanes, op.operands[3]).bits.view(np.uint8)
        data, marks = self._range(op.operands[0], self._numbers(op.operands[2:3])[0], len(stored))
        data[:], marks[:] = stored, 0
        return []

    def _get(self, kind: type[_T], value: Value) -> _T:
        return _of_kind(kind, self._values[value])

    def _numbers(self, values: Sequence[Value]) -> list[int]:
        return [int(self._get(Lanes, value).bits[0]) for value in values]

    def _scalar_op(self, op: Op) -> Sequence[_HostValue]:
        if op.regions or not all(isinstance(type_, Scalar) for type_ in (*op.form.operands, *op.form.results)):
            raise Unsupported(f"the op {op.name} on the host")
        m = self._machine
        m.op = op
        with np.errstate(all="ignore"), m.guarded():
            results = as_list(kernel_of(op.form)(m, *(self._get(Lanes, value) for value in op.operands)))
        if m.reasons:
            raise KernelFault(m.reasons[0][0], f"{m.reasons[0][0]}, at {op.name} on the host")
        return all_lanes(results)

    def _no_effect(self, op: Op) -> Sequence[_HostValue]:
        return [None] * len(op.results)

    def _same_resources(self, op: Op) -> Sequence[_HostValue]:
        return [self._values[value] for value in op.operands[: len(op.results)]]

    def _align(self, op: Op) -> Sequence[_HostValue]:
        value, alignment = self._numbers(op.operands)
        return [full(-(-value // alignment) * alignment, width_of(op.results[0].type))]

    def _dimension(self, op: Op) -> Sequence[_HostValue]:
        return [full(self._get(Tensor, op.operands[0]).shape[Spec(op.form).integer("index")], 64)]

    def _assert_shape(self, op: Op) -> Sequence[_HostValue]:
        shape, wanted = list(self._get(Tensor, op.operands[0]).shape), self._numbers(op.operands[3:])
        if shape != wanted:
            raise KernelFault(
                "a refused argument", f"the host refuses an argument of the shape {shape}, and wants {wanted}"
            )
        return []

    def _new(self, name: str, size: int) -> _Resource:
        if size > LIMITS.device_buffer_bytes:
            raise Unsupported(f"a buffer of {size:,} bytes, past the limit of {LIMITS.device_buffer_bytes:,}")
        return _Resource(name, Binding(fresh_buffer(size, self._device.fill)))

    def _import(self, op: Op) -> Sequence[_HostValue]:
        tensor, type_ = self._get(Tensor, op.operands[0]), Spec(op.form).attr("result_encoding", TensorType)
        if bytes_of(type_.element) != bytes_of(tensor.element):
            raise Unsupported(f"an argument of {tensor.element} that the compiler turned into {type_.element}")
        data, arguments = tensor.value.bits.reshape(-1).view(np.uint8), self._function.regions[0][0].args
        name = f"argument {arguments.index(op.operands[0])}" if op.operands[0] in arguments else "an imported tensor"
        return [self._holding(name, data)]

    def _holding(self, name: str, data: Array) -> _Resource:
        resource = self._new(name, len(data))
        resource.binding.buffer.data[0, : len(data)] = data
        return resource

    def _allocate(self, op: Op) -> Sequence[_HostValue]:
        self._allocations += 1
        kind = "temporary" if "transient" in str(op.results[0].type) else "result"
        name = f"allocation {self._allocations} (a {kind})"
        return [self._new(name, self._numbers(op.operands[:1])[0]), None][: len(op.results)]

    def _free(self, op: Op) -> Sequence[_HostValue]:
        self._get(_Resource, op.operands[0]).freed = True
        return [None] * len(op.results)

    def _subview(self, op: Op) -> Sequence[_HostValue]:
        return [self._part(op.operands[0], op.operands[2])]

    def _part(self, resource: Value, start: Value) -> _Resource:
        whole, (offset,) = self._get(_Resource, resource), self._numbers([start])
        return _Resource(whole.name, whole.binding._replace(offset=whole.binding.offset + offset))

    def _binding(self, value: Value, offset: int, length: int) -> Binding:
        resource = self._get(_Resource, value)
        buffer, start = resource.binding.buffer, resource.binding.offset + offset
        if resource.freed or start + length > int(buffer.size[0]):
            problem = "after it is freed" if resource.freed else "past its end"
            raise KernelFault(f"a buffer used {problem}", f"the host uses {resource.name} {problem}")
        return Binding(buffer, start)

    def _range(self, value: Value, offset: int, length: int) -> tuple[Array, Array]:
        """Bytes of a resource and their marks, both to read or to change in place."""
        buffer, start = self._binding(value, offset, length)
        if buffer.marks is None:
            buffer.marks = np.zeros_like(buffer.data)
        return buffer.data[0, start : start + length], buffer.marks[0, start : start + length]

    def _export(self, op: Op) -> Sequence[_HostValue]:
        type_, dynamic = Spec(op.form).attr("source_encoding", TensorType), iter(self._numbers(op.operands[1:-1]))
        assert isinstance(type_.element, Scalar)
        return [self._read(op.operands[0], 0, type_.element, [next(dynamic) if n is None else n for n in type_.shape])]

    def _read(self, resource: Value, offset: int, element: Scalar, shape: Sequence[int]) -> Tensor:
        size = bytes_of(element)
        data, marks = self._range(resource, offset, math.prod(shape) * size)
        bits = wrap(data.copy().view(dtype(8 * size)), element.width).reshape(*shape, 1)
        poison = np.asarray((marks & POISON).reshape(*shape, size).any(axis=-1, keepdims=True))
        return Tensor(element, Lanes(bits).mark(poison, POISON))

    def _execute(self, op: Op) -> Sequence[_HostValue]:
        block = op.regions[0][0]
        self._run(block, [self._values[value] for value in op.operands[: len(block.args)]])
        return [None] * len(op.results)

    def _fill(self, op: Op) -> Sequence[_HostValue]:
        data, marks = self._range(op.operands[0], *self._numbers(op.operands[2:4]))
        data[:], marks[:] = np.resize(self._get(Lanes, op.operands[4]).bits.view(np.uint8), len(data)), 0
        return []

    def _copy(self, op: Op) -> Sequence[_HostValue]:
        start, end, length = self._numbers([op.operands[2], *op.operands[5:7]])
        pairs = zip(self._range(op.operands[0], start, length), self._range(op.operands[3], end, length), strict=True)
        for source, target in pairs:
            target[:] = source
        return []

    @contextmanager
    def _unordered(self, dispatches: Sequence[Op]) -> Iterator[None]:
        """Watch for races in what these dispatches may write, and refuse writes to anything else."""
        if self._concurrent:
            yield
            return
        resources, written = [], set()
        for op in dispatches:
            spec = Spec(op.form)
            for value, access in zip(op.operands[spec.segments()[2]], spec.integers("resource_accesses"), strict=True):
                resources.append(self._get(_Resource, value))
                written |= {id(resources[-1].binding.buffer)} if access & _WRITE else set()
        for resource in {id(resource.binding.buffer): resource for resource in resources}.values():
            buffer = resource.binding.buffer
            buffer.constant = id(buffer) not in written
            buffer.watcher = None if buffer.constant else self._device.races.watch(resource.name, buffer.data, True)
        self._concurrent = True
        yield
        self._concurrent = False

    def _run_concurrently(self, op: Op) -> Sequence[_HostValue]:
        if any(inner.regions for inner in op.children()):
            raise Unsupported("commands nested in a stream.cmd.concurrent")
        with self._unordered([inner for inner in op.children() if inner.name == "stream.cmd.dispatch"]):
            return self._execute(op)

    def _dispatch(self, op: Op) -> Sequence[_HostValue]:
        spec = Spec(op.form)
        workload, constants, resources, _, offsets, lengths = (op.operands[part] for part in spec.segments())
        entry, *others = spec.attr("entry_points", tuple)
        if others or not isinstance(entry, Symbol) or len(entry.path) != 3:
            raise Unsupported("a dispatch with other than one executable variant")
        variant = _named(_named(self._module, entry.path[0]), entry.path[1])
        export, code = _named(variant, entry.path[2]), [op for op in variant.children() if op.name == "builtin.module"]
        given = [None, *(self._values[value] for value in workload)]
        # A kernel that is specialized for some sizes has a condition, and names the kernel for the others.
        while export.regions[1] and not _of_kind(Lanes, self._run(export.regions[1][0], given)[0]).bits[0]:
            export = _named(variant, Spec(export.form).attr("condition_fallback", Symbol).path[-1])
        name = str(export.attrs["sym_name"])
        if not code or _named(code[0], name).name != "llvm.func" or not export.regions[0]:
            raise Unsupported(f"@{name}, which is not lowered as far as executable-targets")
        counts = self._run(export.regions[0][0], given)
        ranges = zip(resources, self._numbers(offsets), self._numbers(lengths), strict=True)
        chip, wave = self._device.chip, export.attrs.get("subgroup_size")
        launch = Launch(
            self._earlier.get(name) or Program(code[0], (name,)),
            tuple(int(_of_kind(Lanes, count).bits[0]) for count in counts),
            Spec(export.form).integers("workgroup_size"),
            wave.bits if isinstance(wave, Number) else chip.wave,
            [self._binding(*bound) for bound in ranges],
            [self._get(Lanes, value) for value in constants],
        )
        with self._unordered([op]):
            self._device.run(launch)
        return []


def _as_parameter(argument: Tensor, parameter: Value) -> _HostValue:
    if not isinstance(parameter.type, Scalar):
        return argument
    if parameter.type.width != argument.element.width:
        raise Unsupported(f"an argument of {argument.element} that the compiler turned into {parameter.type}")
    return argument.value


def _packed(constant: Attribute) -> Array:
    """The bytes of a constant. Elements of 2 and 4 bits share bytes, the first in the low bits."""
    if not isinstance(constant, Dense):
        raise Unsupported("a constant that is not dense")
    width, count = width_of(constant.type), math.prod(shape_of(constant.type))
    codes = np.resize(np.array(constant.bits, dtype(width)), count)
    if width in (2, 4):
        bits = np.unpackbits(codes[:, None], axis=1, count=width, bitorder="little")
        return np.packbits(bits.reshape(-1), bitorder="little")
    return codes.view(np.uint8)


def _of_kind(kind: type[_T], value: _HostValue) -> _T:
    if not isinstance(value, kind):
        raise Unsupported("a host function that computes on more than tensors and their sizes")
    return value


_HOST_OPS: dict[str, Callable[[Host, Op], Sequence[_HostValue]]] = {
    **dict.fromkeys(("hal.element_type", "hal.encoding_type"), Host._no_effect),
    **dict.fromkeys(("stream.timepoint.join", "stream.timepoint.immediate"), Host._no_effect),
    **dict.fromkeys(("stream.timepoint.import", "stream.timepoint.chain_external"), Host._no_effect),
    **dict.fromkeys(("stream.cmd.flush", "stream.cmd.invalidate"), Host._no_effect),
    **dict.fromkeys(("stream.resource.alloc", "stream.resource.alloca"), Host._allocate),
    **dict.fromkeys(("stream.cmd.execute", "stream.cmd.serial"), Host._execute),
    "hal.buffer_view.dim": Host._dimension,
    "hal.buffer_view.assert": Host._assert_shape,
    "stream.tensor.import": Host._import,
    "stream.tensor.export": Host._export,
    "stream.resource.dealloca": Host._free,
    "stream.resource.subview": Host._subview,
    "stream.timepoint.await": Host._same_resources,
    "stream.cmd.concurrent": Host._run_concurrently,
    "stream.cmd.dispatch": Host._dispatch,
    "stream.cmd.fill": Host._fill,
    "stream.cmd.copy": Host._copy,
    "stream.resource.load": Host._load,
    "stream.resource.store": Host._store,
    "stream.resource.try_map": Host._map_constants,
    "util.buffer.constant": Host._constants,
    "util.global.load": Host._load_global,
    "util.global.store": Host._store_global,
    "util.call": Host._call,
    "util.optimization_barrier": Host._same_resources,
    "util.align": Host._align,
    "arith.select": Host._select,
}
