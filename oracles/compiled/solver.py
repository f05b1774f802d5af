"""Asks bitwuzla, and cvc5 where integers beat bit vectors, for an input on which a condition holds."""

from __future__ import annotations

import importlib.util
import math
import signal
import threading
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.oracles.compiled.graph import Node, needed
from mxfuzz.oracles.compiled.smtlib import FLOAT_PRIMITIVES, input_name, script

# The bits of each input that the condition depends on.
Model: TypeAlias = dict[Node, int]

_PRODUCTS = ("mul", "udiv", "urem", "floordiv", "floormod")
_FLOAT_PRODUCTS = ("fmul", "fdiv", "sqrt")
# bitwuzla cannot be stopped while it makes gates. This many take some seconds, and about a gigabyte.
_MOST_GATES = 3_000_000
# Shares of the time: for a try that leaves arithmetic uninterpreted, and for bitwuzla before cvc5 gets its turn.
_ABSTRACT_TURN, _FIRST_TURN = 0.25, 0.1


class Undecided(Exception):
    """The solver gave no answer. The message says why."""


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("bitwuzla", "cvc5")))


def require_installed() -> None:
    if not is_installed():
        raise InputError("--prove needs the solvers bitwuzla and cvc5: install them with pip install 'mxfuzz[prove]'")


class Effort:
    """What several questions may cost together: CPU time from now, or `polls`, which are the same in every run.

    bitwuzla polls for a stop at fixed points of its search. `gates` limits the size of each question.
    """

    def __init__(self, seconds: float = math.inf, polls: float = math.inf, gates: int = _MOST_GATES) -> None:
        self.deadline, self.polls, self.gates = time.process_time() + seconds, polls, gates
        self._whole: Effort | None = None

    @property
    def seconds(self) -> float:
        return self.deadline - time.process_time()

    def share(self, fraction: float) -> Effort:
        """Set aside a part of what is left."""
        part = Effort(self.seconds * fraction, self.polls * fraction, self.gates)
        part._whole = self
        return part

    def poll(self) -> bool:
        """Count a poll, and return whether to stop."""
        self.polls -= 1
        return bool(self._whole and self._whole.poll()) or self.polls < 0 or self.seconds <= 0


def _gates(node: Node) -> int:
    """Estimate the gates of a node's circuit."""
    width = max((operand.width for operand in node.operands), default=0)
    if node.op in (*_PRODUCTS, *_FLOAT_PRODUCTS):
        return 4 * width * width
    return 40 * width if node.op in FLOAT_PRIMITIVES else width


def _is_hard(node: Node) -> bool:
    """Whether a node is arithmetic that makes a large circuit."""
    arithmetic = node.op in (*_FLOAT_PRODUCTS, "fadd", "fsub") or (node.op in _PRODUCTS and node.width > 8)
    return arithmetic and (node.op in ("fmul", "fdiv") or all(operand.constant is None for operand in node.operands))


def _suits_integers(nodes: Sequence[Node]) -> bool:
    """Whether to try cvc5's integer mode. Wide products are too hard as gates, and often easy as polynomials."""
    products = (node for node in nodes if node.op in _PRODUCTS and node.width > 8)
    return any(products) and not any(node.op in FLOAT_PRIMITIVES for node in nodes)


@contextmanager
def _interrupts_delayed() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM in a list, and act on them at the end. bitwuzla swallows what its callback raises."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    for number in handlers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _by_bitwuzla(condition: Node, effort: Effort, abstracted: Container[Node] = ()) -> Model | None:
    import bitwuzla

    nodes = needed([condition])
    if sum(node.width if node in abstracted else _gates(node) for node in nodes) > effort.gates:
        raise Undecided("the function is too large for the solver")
    if effort.poll():
        raise Undecided("the solver ran out of time")
    text, inputs = script(condition, abstracted)
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    # Its own abstraction of products slows down those inside float ops.
    options.set(bitwuzla.Option.ABSTRACTION, not any(node.op in FLOAT_PRIMITIVES for node in nodes))
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    with _interrupts_delayed() as interrupted:
        parser.configure_terminator(lambda: bool(interrupted) or effort.poll())
        parser.parse(text, parse_only=True, parse_file=False)
        solver = parser.bitwuzla()
        answer = solver.check_sat()
    if answer == bitwuzla.Result.SAT:
        return {node: int(solver.get_value(parser.parse_term(input_name(node))).value(2), 2) for node in inputs}
    if answer == bitwuzla.Result.UNSAT:
        return None
    raise Undecided("the solver ran out of time")


def _by_cvc5(condition: Node, seconds: float) -> Model | None:
    import cvc5

    text, inputs = script(condition)
    solver = cvc5.Solver(cvc5.TermManager())
    settings = {"produce-models": "true", "solve-bv-as-int": "sum", "tlimit-per": str(max(1, int(1000 * seconds)))}
    for name, value in settings.items():
        solver.setOption(name, value)
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "question")
    symbols = parser.getSymbolManager()
    while not (command := parser.nextCommand()).isNull():
        # A command that fails only says so in its output.
        if "error" in (output := command.invoke(solver, symbols)):
            raise Undecided(f"cvc5 refused the question: {output}")
    answer = solver.checkSat()
    if answer.isSat():
        terms = {term.getSymbol(): term for term in symbols.getDeclaredTerms()}
        return {node: int(solver.getValue(terms[input_name(node)]).getBitVectorValue(2), 2) for node in inputs}
    if answer.isUnsat():
        return None
    raise Undecided("the solver ran out of time")


def solve(condition: Node, effort: Effort) -> Model | None:
    """An input on which the condition may hold, or `None` if it holds on none. Raises `Undecided`."""
    if condition.constant is not None:
        return {} if condition.constant else None
    nodes = needed([condition])
    # Both programs often do the same arithmetic, on operands that they compute in two ways. Then it does not matter
    # what that arithmetic is.
    if hard := set(filter(_is_hard, nodes)):
        with suppress(Undecided):
            if _by_bitwuzla(condition, effort.share(_ABSTRACT_TURN), hard) is None:
                return None
    if math.isinf(effort.polls) and _suits_integers(nodes):
        with suppress(Undecided):
            return _by_bitwuzla(condition, effort.share(_FIRST_TURN))
        with suppress(Undecided):
            return _by_cvc5(condition, effort.seconds / 3)
    return _by_bitwuzla(condition, effort)
