"""Runs regions on a whole batch of inputs. Where inputs branch apart, each path runs under a mask."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import MODULES, Block, Op, Program, Region, Value
from mxfuzz.oracles.machine.blocks import Planned, escaping_values, last_uses, plan_of, reverse_postorder
from mxfuzz.oracles.machine.index_width import index_width, results_within_width
from mxfuzz.oracles.machine.registry import Jump, Results, Spec, as_list, kernel_of
from mxfuzz.oracles.machine.setup import MathFunction, Setup
from mxfuzz.oracles.machine.values import (
    EXCESS,
    POISON,
    UNSPECIFIED,
    Array,
    KernelBug,
    Lanes,
    Runtime,
    TraceTooLarge,
    Unsupported,
    Untraceable,
    any_lane,
    junk,
    merge,
    of_kind,
    spread,
    wrap,
)

if TYPE_CHECKING:
    from mxfuzz.oracles.machine.access import UniformLayout
    from mxfuzz.oracles.machine.races import Races
    from mxfuzz.oracles.machine.storage import Buffer

# An op costs about this many times as much where the inputs have branched apart.
_COST_APART = 4


class Recorder(Protocol):
    """Takes the place of counted loops and of memory, in a machine that writes code for a loop nest."""

    def loop(self, loop: Op, limits: Sequence[Lanes], carried: Sequence[Runtime]) -> list[Runtime]: ...

    def read(self, pointer: Lanes, offsets: Array, width: int) -> Lanes: ...

    def write(self, pointer: Lanes, offsets: Array, value: Lanes) -> None: ...


class Machine:
    """One run. The batch axis has `inputs * wave` entries: the lanes of a wave are neighbours on it."""

    def __init__(self, program: Program, setup: Setup, inputs: int, wave: int = 1) -> None:
        self.program, self.setup, self.wave = program, setup, wave
        self.op = program.function
        self.batch = inputs * wave
        self.latitude, self.target = setup.latitude, setup.semantics.target
        self.index_width = index_width(program, setup.semantics)
        # `None` while every entry of the batch runs.
        self.active: Array | None = None
        self.undefined = np.zeros(self.batch, bool)
        self.reasons: list[tuple[str, Array]] = []
        # The undefined entries that stopped at a failed assertion. A target must stop there too.
        self.aborted = np.zeros(self.batch, bool)
        # In a source, the entries that branched on a value with latitude. They went on the way of its usual value.
        self.uncertain = np.zeros(self.batch, bool)
        # In a target, whether an op allowed several results.
        self.had_freedom = False
        # In a target, whether it may have read memory that nothing wrote.
        self.read_unwritten = False
        # Whether an access claimed more alignment than the allocation of its buffer asked for.
        self.claims_too_much = False
        # For each function, and each entry: how many lanes it was called on, and a checksum of their operands.
        self.calls: dict[MathFunction, Array] = {}
        # Loop trips, branches and calls so far, and ops.
        self.steps = self.work = 0
        # About how many more ops it would be if those on tensors ran as scalar loops, which is how they are lowered.
        self.tensor_work = 0
        self.out_of_steps = False
        # The readings and unknown behaviours that this run depended on, each with its candidates.
        self.consulted: dict[str, Sequence[str]] = {}
        # New buffers are arrays of this kind: traced ones, where the inputs are.
        self.prototype: Array = self.undefined
        self.recorder: Recorder | None = None
        # Whether the JIT ran a loop nest.
        self.ran_native_code = False
        self.buffers: list[Buffer] = []
        # The bytes that they hold, the numbers of those without storage, and the live ones on the stack.
        self.bytes = 0
        self.dropped: deque[int] = deque()
        self.stack: list[Buffer] = []
        # By the `id` of a view.
        self.layouts: dict[int, UniformLayout] = {}
        # Set while anything may run concurrently.
        self.races: Races | None = None
        # Of the outermost call.
        self.arguments: Sequence[Runtime] = ()
        # Whether bytes may be read as another type than they were written as.
        self.punned = False
        # For dialects: globals, launch indices.
        self.state: dict[object, Any] = {}
        self.values: dict[Value, Runtime] = {}
        # Where the op that is running rounded into a type that may keep excess precision.
        self.inexact: list[Array] = []
        self._callers: list[Op] = []
        # For each entry, a number made from its arguments. So `undef` varies, and yet an input replays alike.
        self.seeds = np.zeros(1, np.uint64)
        self._undef_uses = 0
        # Whether each use of `undef` sees other bits.
        self._scrambles = setup.scenario.second_choice and not self.latitude and "llvm.mlir.undef" in program.names
        # Whether an index that comes near a narrow width is unspecified, as it is in a source.
        self.narrows = self.latitude and self.index_width < 64
        self.looks_at_each_op = bool(setup.observer) or self._scrambles or self.narrows
        self._plans: dict[Block, list[Planned]] | None = None if self.looks_at_each_op else {}

    def reading(self, name: str) -> str:
        return self.unknown(name, self.setup.semantics.accepted[name])

    def permits(self, name: str, value: str) -> bool:
        """Whether this is a source, and a permission widens what it allows."""
        return self.latitude and value in self.setup.semantics.permitted[name]

    def unknown(self, name: str, candidates: Sequence[str]) -> str:
        """A hardware behaviour that no source settles. The first candidate is the model.

        A divergence counts only if it holds under every candidate, and each costs a run: ask only when it matters.
        """
        self.consulted[name] = candidates
        return self.setup.choices.get(name, candidates[0])

    def allow(self, value: Lanes, where: Array, mark: int = UNSPECIFIED) -> Lanes:
        """Record latitude, on the source side."""
        return value.mark(where, mark) if self.latitude else value

    def takes_second_choice(self, where: Array | None = None) -> bool:
        """Whether a target should give another of the results that an op allows in the lanes `where`."""
        if self.latitude or (where is not None and not np.count_nonzero(where)):
            return False
        self.had_freedom = True
        return self.setup.scenario.second_choice

    def arbitrary(self, width: int, shape: tuple[int, ...] = ()) -> Lanes:
        """`undef`: unspecified in a source, some bits in a target."""
        return self.allow(junk(width, shape), np.ones(1, bool))

    def lane(self) -> Array:
        """Each entry's number in its wave."""
        return np.arange(self.batch) % self.wave

    def synchronize(self) -> None:
        """A barrier: in each wave that reaches it, every lane may now read what the others wrote."""
        waves = self.running().reshape(-1, self.wave).any(axis=1)
        for buffer in self.buffers:
            if buffer.writers is not None:
                buffer.writers[waves] = 0

    def running(self, condition: Array | None = None) -> Array:
        """The active entries that are still defined, and where `condition` holds."""
        mask = ~self.undefined if self.active is None else self.active & ~self.undefined
        return mask if condition is None else mask & condition

    def running_waves(self) -> Array:
        """For each entry, whether any lane of its wave is running."""
        return np.asarray(self.running().reshape(-1, self.wave).any(axis=1).repeat(self.wave))

    def undefined_if(self, condition: Array, reason: str) -> None:
        """Record undefined behaviour on each active input where `condition` holds in any lane."""
        if np.count_nonzero(condition):
            hit = self.running(any_lane(condition))
            if hit.any():
                self.undefined = self.undefined | hit
                self.reasons.append((reason, hit))

    def abort_if(self, condition: Array, reason: str) -> None:
        """End the run of each active input where `condition` holds. One lane ends its whole wave."""
        hit = self.running(any_lane(condition)).reshape(-1, self.wave).any(axis=1).repeat(self.wave)
        hit &= ~self.undefined.reshape(-1, self.wave).any(axis=1).repeat(self.wave)
        if hit.any():
            self.aborted, self.undefined = self.aborted | hit, self.undefined | hit
            self.reasons.append((reason, hit))

    def known(self, value: Lanes, role: str, where: Array | None = None) -> Array:
        """The bits of a condition, index or divisor. Poison there is undefined behaviour, in the lanes `where`."""
        if (marks := spread(value)) is not None:
            marked = Lanes(value.bits, marks if where is None else marks * where)
            unbounded = marked.unbounded()
            self.uncertain = self.uncertain | self.running(any_lane(unbounded))
            self.undefined_if(marked.marked(POISON | UNSPECIFIED) & ~unbounded, f"poison as {role}")
        return value.bits

    @contextmanager
    def only(self, mask: Array) -> Iterator[None]:
        """Run with just these entries active. Make the mask with `running`."""
        outer, self.active = self.active, None if (mask | self.undefined).all() else mask
        yield
        self.active = outer

    @contextmanager
    def before_the_call(self) -> Iterator[None]:
        """For what is set up on first use, such as a global. It is there for every input, and races with nothing."""
        races, self.races = self.races, None
        with self.only(np.ones(self.batch, bool)):
            yield
        self.races = races

    @contextmanager
    def side_by_side(self, owners: Array, wave: int, entries_an_op: int) -> Iterator[Machine]:
        """A machine on the same buffers, whose entry i works for the entry `owners[i]` of this one.

        What happens to an entry there, such as undefined behaviour, happens to its owner when the context ends.
        """
        unshared = self.setup.unshared and {f: inputs[owners[::wave]] for f, inputs in self.setup.unshared.items()}
        inner = Machine(self.program, replace(self.setup, unshared=unshared), len(owners) // wave, wave)
        inner.undefined, inner.seeds = self.undefined[owners], np.broadcast_to(self.seeds, self.batch)[owners]
        inner.buffers, inner.bytes, inner.punned = list(self.buffers), self.bytes, self.punned
        inner.consulted, inner._callers = self.consulted, list(self._callers)
        weight = -(-len(owners) // entries_an_op)
        inner.steps, inner.work = self.steps, self.setup.work - (self.setup.work - self.work) // weight
        before = inner.work
        yield inner

        def of_owners(entries: Array) -> Array:
            return np.bincount(owners[entries], minlength=self.batch) > 0

        for reason, hit in inner.reasons:
            self.undefined_if(of_owners(hit), reason)
        for function, calls in inner.calls.items():
            total = np.zeros((self.batch, 2), np.uint64)
            np.add.at(total, owners, calls.T)
            self.calls[function] = self.calls.get(function, 0) + total.T
        self.aborted = self.aborted | of_owners(inner.aborted)
        self.uncertain = self.uncertain | of_owners(inner.uncertain)
        self.had_freedom |= inner.had_freedom
        self.read_unwritten |= inner.read_unwritten
        self.claims_too_much |= inner.claims_too_much
        self.out_of_steps |= inner.out_of_steps
        self.punned |= inner.punned
        self.steps, self.work = inner.steps, self.work + (inner.work - before) * weight

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Report an exception in a kernel as our bug, with the op that it was running."""
        try:
            yield
        except TraceTooLarge:
            raise
        except Untraceable as error:
            raise Untraceable(f"{self.op.name} is not traced: {error}") from error
        except Unsupported:
            raise
        except (MemoryError, RecursionError) as error:
            raise Unsupported(f"a run of {self.op.name} that needs too much memory") from error
        except Exception as error:
            raise KernelBug(f"a bug in mxfuzz, in its {self.op.name}: {type(error).__name__}: {error}") from error

    def give_up(self, mask: Array) -> None:
        """These inputs need more work than the limit. A source drops them; a target cannot be judged."""
        if np.count_nonzero(mask) and self.running(mask).any():
            if not self.latitude:
                raise Unsupported(f"a run of more than {self.setup.steps} steps")
            self.out_of_steps = True
            self.undefined_if(mask, f"more than {self.setup.steps} steps")

    @property
    def is_exhausted(self) -> bool:
        return self.steps > self.setup.steps and self.work > self.setup.work

    def step(self) -> None:
        self.steps += 1
        if self.steps > self.setup.steps and self.work > self.setup.work:
            self.give_up(self.running())

    def spare_trips(self, body: Block, together: bool) -> int:
        """How often a loop's body may still run, at most. With `together`, all inputs take each trip."""
        cost = len(body.ops) * (1 if together else _COST_APART)
        return max(self.setup.steps - self.steps, (self.setup.work - self.work) // cost, 0)

    def drop(self, buffer: Buffer) -> None:
        """Reclaim the storage of a buffer that no input may access any more."""
        if self.races:
            self.races.forget(buffer)
        self.bytes -= buffer.data.size
        self.dropped.append(buffer.number)
        buffer.clear()

    def _unwind(self, depth: int, leaves_function: bool) -> None:
        """End the lives of the stack buffers above `depth`."""
        ended, self.stack[depth:] = self.stack[depth:], []
        for buffer in ended:
            if buffer.lifetime == "function" and not leaves_function:
                self.stack.append(buffer)
            else:
                self.drop(buffer)

    def lookup(self, symbol: Symbol) -> Op:
        """Resolve a symbol from the function that is running."""
        if "scopes" not in self.state:
            modules = [self.program.module, *(op for op in self.program.module.walk() if op.name in MODULES)]
            self.state["scopes"] = {op: module for module in modules for op in module.children()}
        found = self.state["scopes"].get(self._callers[-1], self.program.module)
        for name in symbol.path:
            found = next((op for op in found.children() if op.attrs.get("sym_name") == name), None)
            if found is None:
                raise Unsupported(f"the symbol @{name}, which is not defined")
        assert isinstance(found, Op)
        return found

    def call(self, function: Op, arguments: Sequence[Runtime]) -> list[Runtime]:
        if not function.regions or not function.regions[0]:
            raise Unsupported(f"a call of @{function.attrs['sym_name']}, which has no body")
        if len(self._callers) >= LIMITS.nesting or self.is_exhausted:
            raise Unsupported("recursion past the limits on nesting or steps")
        self.steps += 1
        outer, self.values = self.values, {}
        self.arguments = self.arguments if self._callers else arguments
        self._callers.append(function)
        body, depth = function.regions[0], len(self.stack)
        if len(body) == 1:
            results = self._block(body[0], arguments, last_uses(self.program, body[0]))
        else:
            results = self._graph(body, arguments)
        self._unwind(depth, leaves_function=True)
        self._callers.pop()
        self.values = outer
        return results

    def run(self, region: Region, arguments: Sequence[Runtime] = ()) -> list[Runtime]:
        """Run a region, and return what its terminator yields."""
        return self._block(region[0], arguments) if len(region) == 1 else self._graph(region, arguments)

    def run_scope(self, region: Region, arguments: Sequence[Runtime] = ()) -> list[Runtime]:
        """As `run`, for a region whose end frees what `memref.alloca` allocated in it."""
        depth = len(self.stack)
        results = self.run(region, arguments)
        if len(self.stack) > depth:
            self._unwind(depth, leaves_function=False)
        return results

    def _block(
        self, block: Block, arguments: Sequence[Runtime], last: Mapping[Value, Op] | None = None
    ) -> list[Runtime]:
        values, observer = self.values, self.setup.observer
        values.update(zip(block.args, arguments, strict=True))
        self.work += len(block.ops) if self.active is None else _COST_APART * len(block.ops)
        if last is None and self._plans is not None:
            return self._planned(self._plans.get(block) or self._plans.setdefault(block, plan_of(block)))
        result: Results = []
        value_of = values.__getitem__
        for op in block.ops:
            self.op = op
            operands = list(map(value_of, op.operands))
            if self._scrambles:
                operands = list(map(self._at_this_use, operands))
            result = (op.form.memo.get(Spec) or kernel_of(op.form))(self, *operands)
            if self.inexact:
                result = self._with_excess(result)
            if self.narrows and op.results:
                result = results_within_width(op, operands, as_list(result), self.index_width)
            if observer and op.results:
                result = list(observer(self, op, operands, as_list(result)))
            elif observer:
                observer(self, op, operands, [])
            if type(result) is list:
                values.update(zip(op.results, as_list(result), strict=False))
            elif op.results:
                values[op.results[0]] = result  # type: ignore[assignment] # A cast costs a call for each op.
            if last:
                # Freed arrays are reused while they are still in the cache.
                for value in op.operands:
                    if last[value] is op:
                        values[value] = ()
        if type(result) is not list:
            raise Unsupported(f"{block.ops[-1].name} as a terminator")
        return as_list(result)

    def _planned(self, plan: Sequence[Planned]) -> list[Runtime]:
        """The inner loop of `_block`, made fast for the blocks that may run many times."""
        values = self.values
        result: Results = []
        for op, kernel, operands, first in plan:
            self.op = op
            result = kernel(self, *operands(values))
            if self.inexact:
                result = self._with_excess(result)
            if type(result) is not list:
                if first:
                    values[first] = result  # type: ignore[assignment] # A cast costs a call for each op.
            elif first:
                values.update(zip(op.results, as_list(result), strict=False))
        if type(result) is not list:
            raise Unsupported(f"{plan[-1].op.name} as a terminator")
        return as_list(result)

    def _at_this_use(self, value: Runtime) -> Runtime:
        """Each use of `undef` may see other bits. The plane `undef` holds the width of such lanes."""
        if not isinstance(value, Lanes) or not value.planes or not (width := int(value.plane("undef").max(initial=0))):
            return value
        self._undef_uses += 1
        bits = wrap((self.seeds + np.uint64(self._undef_uses)) * np.uint64(0x9E3779B97F4A7C15), width)
        return Lanes(np.where(value.plane("undef") > 0, bits, value.bits), value.marks, value.planes)

    def _with_excess(self, result: Results) -> Results:
        """Mark the lanes that may keep excess precision.

        That waits until the op is done, so that the steps inside one op stay exact.
        """
        roundings, self.inexact = self.inexact, []

        def marked(given: Runtime) -> Lanes:
            value = of_kind(Lanes, given)
            for where in roundings:
                value = value.mark(where if where.shape[:-1] == value.bits.shape[:-1] else any_lane(where), EXCESS)
            return value

        return list(map(marked, as_list(result)))

    def _graph(self, region: Region, arguments: Sequence[Runtime]) -> list[Runtime]:
        """Run a region of several blocks. Each block runs for the inputs that reach it."""
        order = reverse_postorder(region[0])
        escaping = escaping_values(region)
        waiting: dict[Block, tuple[Array, tuple[Runtime, ...]]] = {region[0]: (self.running(), tuple(arguments))}
        results = None
        drained: set[Block] = set()
        while waiting:
            block = min(waiting, key=order.__getitem__)
            mask, passed = waiting.pop(block)
            before = {value: self.values[value] for value in escaping[block] if waiting and value in self.values}
            with self.only(mask):
                self.step()
                exits = self._block(block, passed)
                if not waiting:
                    block, exits = self._together(block, exits)
                successors = block.ops[-1].successors
                jumps = cast(list[Jump], exits)
                for successor, (condition, forwarded) in zip(successors, jumps, strict=False):
                    if (taken := self.running(condition)).any():
                        joined, others = waiting.get(successor, (taken, tuple(forwarded)))
                        waiting[successor] = joined | taken, merge(taken, tuple(forwarded), others)
                if results is None and not self.running().any() and not any(m.any() for m, _ in waiting.values()):
                    # With no input left here, an empty run to a return still gives the caller values to go on with.
                    ways = zip(successors, jumps, strict=False)
                    waiting.update(
                        (to, (self.running(), tuple(way.arguments))) for to, way in ways if to not in drained
                    )
                    drained.update(successors)
            # Inputs that left a loop earlier keep what they computed then.
            self.values.update((value, merge(mask, self.values[value], old)) for value, old in before.items())
            if not successors:
                results = tuple(exits) if results is None else merge(mask, tuple(exits), results)
        if results is None:
            raise NoInputLeft
        return list(results)

    def _together(self, block: Block, exits: list[Runtime]) -> tuple[Block, list[Runtime]]:
        """Go on from a block for as long as all inputs go the same way. Returns the last block run, and its exits."""
        checked = None
        while successors := block.ops[-1].successors:
            if self.undefined is not checked:
                if not self.running().any():
                    break
                checked = self.undefined
            jumps = cast(list[Jump], exits)
            if jumps[0].condition.size > 1:
                break
            block, passed = next((to, jump[1]) for to, jump in zip(successors, jumps, strict=True) if jump[0])
            self.step()
            exits = self._block(block, passed)
        return block, exits


class NoInputLeft(Exception):
    """Every input met undefined behaviour, in a block from which no return can be reached."""
