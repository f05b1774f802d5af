"""The JUnit, Markdown and HTML forms of a summary."""

import os
import re
import subprocess
from collections import Counter
from dataclasses import replace
from html import unescape
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from markdown_it import MarkdownIt

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.formats import F4E2M1FN, F8E8M0FNU, F32, STOCK_FORMATS
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign.evidence import Evidence
from mxfuzz.fuzz.campaign.summary import Finding, Summary, Tally
from mxfuzz.fuzz.judging.data import parse_inputs
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.report.html import bit_fields, html_report
from mxfuzz.fuzz.report.junit import junit_report
from mxfuzz.fuzz.report.markdown import markdown_report
from mxfuzz.fuzz.report.matrix import matrix
from mxfuzz.fuzz.report.plots import codes_around, sweep, timeline
from mxfuzz.fuzz.report.terminal import summary_text
from mxfuzz.fuzz.triage.case import Case, Known, Resemblance, Signature, Site
from mxfuzz.fuzz.triage.symptoms import Symptom
from mxfuzz.oracles.readings import Semantics

HOSTILE = "<script>x()</script><img src=x> \"'&]]> ``` [a](http://a.test)\n# h\n\x00\x1b[2J\ud800\uffff"


def wrong_abs(type_="f4E2M1FN", value="-1.5"):
    """A lowering of `absf` that returns its argument."""
    head = f"func.func @f(%x: {type_}) -> {type_}"
    source = Program(parse(f"{head} {{ %y = math.absf %x : {type_}\n return %y : {type_} }}"), ("f",))
    target = Program(parse(f"{head} {{ return %x : {type_} }}"), ("f",))
    result, _ = Lowered(source, target, Semantics()).judge(parse_inputs([value], [source.body.args[0].type], "f"))
    signature = Signature(Site("Abs"), Symptom(error="wrong sign"), "", "lower", ("math.absf",), (type_,), "math.absf")
    return Case(signature, source, ("--lower",), Semantics(), "LLVM 22", result.counterexample, lowered=target)


def finding(error, known=None, seconds=1.0, **fields):
    case = wrong_abs()
    case = replace(case, signature=replace(case.signature, symptom=Symptom(error=error)), known=known, **fields)
    return Finding(case, 2, seconds, {"p"}, Path("out", error))


def summary_of(*findings, fixed=(), command="run", verdict="agrees"):
    tally = Tally(Counter({verdict: 500}), coverage=Counter({("p", "math.absf", "f4E2M1FN", verdict): 500}))
    found, fixed = ({f.case.signature.id: f for f in group} for group in (findings, fixed))
    tally.evidence = dict.fromkeys("pq", Evidence(250, 250 * (verdict == "agrees")))
    return Summary(command, {"compiler": "opt (LLVM 22)"}, 7, {"p": ["--lower"], "q": []}, 10.0, tally, found, fixed)


def mixed():
    known = finding("old", Known("reported", "https://example.com/1?a=1&b=2"), 5.0)
    return summary_of(finding("fresh"), known, fixed=[finding("gone")])


def hostile():
    fields = {"message": HOSTILE, "confirmation": HOSTILE, "compiler_version": HOSTILE, "flags": (HOSTILE,)}
    summary = summary_of(finding(HOSTILE, **fields), finding("k" + HOSTILE, Known(HOSTILE, "javascript:x()")))
    summary.new[0].resembles = Resemblance(HOSTILE, HOSTILE)
    summary.compilers[HOSTILE] = HOSTILE
    summary.tally.unsupported[HOSTILE] = 1
    summary.tally.coverage[HOSTILE, HOSTILE, HOSTILE, "agrees"] = 1
    return summary


def test_a_finding_is_not_said_to_be_in_doubt():
    for findings, lead in ([finding("fresh")], "Also"), ([], "Could not tell"):
        said = markdown_report(summary_of(*findings, verdict="invalid"))
        assert f"{lead}: next to nothing" in unescape(said).replace("\\", "")
        assert ("Could not tell" in said) == (not findings)


def test_the_terminal_gives_new_findings_first_and_in_full_and_each_known_one_a_line():
    summary = mixed()
    summary.tally.counts.update(cpu_total=1000, cpu_known=120)
    lines = summary_text(summary).splitlines()
    known = lines.index("known: lower: math.absf: old (2 hits)")
    assert lines[0] == "NEW: lower: math.absf: fresh (2 hits)" and "  Site: Abs" in lines[:known]
    assert lines[known + 1] == "no longer reproduces: lower: math.absf: gone"
    assert {"Known faults took 12% of the CPU time.", "Sites: 0 new, 1 with a new symptom, 0 known."} <= set(lines)


def test_junit_fails_new_findings_and_skips_known_ones():
    suite = fromstring(junit_report(mixed())).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "1"]
    assert "math.absf %" in suite.find("testcase/failure").text
    assert suite.find("testcase/skipped").get("message") == "known: reported"


def test_no_report_looks_green_having_checked_nothing():
    idle = summary_of(verdict="unchanged")
    assert "next to nothing" in fromstring(junit_report(idle)).find(".//error").get("message")
    assert markdown_report(idle).startswith("## mxfuzz run: Could not tell")
    assert "<h1>Could not tell</h1>" in html_report(idle)
    assert fromstring(junit_report(summary_of())).find(".//error") is None


def test_junit_is_valid_whatever_the_text():
    failure = fromstring(junit_report(hostile()).encode()).find(".//failure")
    assert "<script>x()</script>" in failure.get("message")
    assert r"\x00\x1b" in failure.text


def test_markdown_calls_a_gates_findings_regressions():
    text = markdown_report(summary_of(finding("fresh"), fixed=[finding("gone")], command="gate"))
    assert text.startswith("## mxfuzz gate: 1 regression\n")
    assert all(part in text for part in ("```mlir", "mxfuzz repro out/fresh", "Fixed by head (1)", "simulated"))


def test_markdown_keeps_strangers_text_as_text():
    page = MarkdownIt().render(markdown_report(hostile()).encode().decode())
    assert set(re.findall(r"<(\w+)", page)) <= {"h2", "h3", "h4", "ul", "li", "p", "pre", "code", "details", "summary"}
    assert "&lt;script&gt;" in page


def test_markdown_fits_a_comment_and_says_what_it_left_out():
    many = [finding(f"{i} " + "word " * 90, Known("why " * 900) if i % 2 else None) for i in range(120)]
    long = [finding(f"long {size}", message="\x01" * size) for size in (99_999, 7_000, 6_999)]
    text = markdown_report(summary_of(*long, *many, fixed=many))
    assert 30_000 < len(text) < 60_000
    assert len(re.findall(r"- and \d+ more", text)) == 3
    assert text.count("```") % 2 == 0


def test_bits_split_into_fields_with_the_wrong_ones_marked():
    fields = bit_fields(0b1011, F4E2M1FN, 0b0011)
    assert [(f.name, "".join(d for d, _ in f.digits)) for f in fields] == [
        ("sign", "1"),
        ("exponent", "01"),
        ("mantissa", "1"),
    ]
    assert [wrong for f in fields for _, wrong in f.digits] == [True, False, False, False]
    assert [f.name for f in bit_fields(1, F8E8M0FNU, "poison")] == ["exponent"]


@pytest.mark.parametrize("fmt", STOCK_FORMATS, ids=str)
def test_a_sweep_holds_the_counterexample_and_only_codes_of_its_format(fmt):
    for bits in (0, 1, fmt.sign_mask, fmt.max_code, fmt.magnitude_mask, (1 << fmt.width) - 1):
        for result in (F4E2M1FN, F32):
            codes = codes_around(bits, fmt, result)
            assert bits in codes
            assert len(set(codes)) == len(codes) >= 16
            assert all(0 <= code < 1 << fmt.width for code in codes)


@pytest.mark.parametrize(("type_", "value"), [("f4E2M1FN", "-1.5"), ("vector<3xf4E2M1FN>", "[1,-1.5,2]")])
def test_the_plot_is_wrong_just_where_the_lowering_is(type_, value):
    plot = sweep(wrong_abs(type_, value))
    assert [point.wrong for point in plot.points] == [True] * 8 + [False] * 8
    assert all((point.actual < point.expected) == point.wrong for point in plot.points)
    assert [p.label for p in plot.points if p.x == plot.focus] == ["-1.5 (0xb): expected 1.5, actual -1.5"]


def test_there_is_no_plot_without_a_lowered_program_that_runs():
    unknown = parse('func.func @f(%x: f32) -> f32 { %y = "other.op"(%x) : (f32) -> f32\n return %y : f32 }')
    assert sweep(replace(wrong_abs(), lowered=None)) is None
    assert sweep(replace(wrong_abs("f32"), lowered=Program(unknown, ("f",)))) is None


def test_the_timeline_steps_up_when_each_finding_came():
    assert timeline(mixed()).lines == {"new": [(0, 0), (0.1, 1), (1, 1)], "known": [(0, 0), (0.5, 1), (1, 1)]}


def test_the_matrix_blames_only_reduced_ops_and_shows_the_gaps():
    summary = mixed()
    summary.tally.coverage.update([("p", "math.sqrt", "f32", "divergent"), ("p", "math.sqrt", "f16", "unsupported")])
    summary.tally.coverage.update([("q", "math.sqrt", "f64", "unchanged")])
    found = matrix(summary)
    absf, sqrt = found.dialects[0].rows
    assert absf.pipelines["p"].state == "new"
    assert {t: cell.state for t, cell in sqrt.types.items()} == {
        "f32": "compared",
        "f16": "unchecked",
        "f64": "unchanged",
    }
    assert sqrt.pipelines["p"].tooltip == "compared: f32\nnot checked: f16"
    assert found.idle == ["q"]
    assert "math.fma" in found.dialects[0].absent


def test_the_page_stays_small_with_every_cell_of_a_large_matrix_filled():
    summary = summary_of()
    cells = ((p, op, t) for p in range(40) for op in range(200) for t in ("f16", "f32", "i8", "i32"))
    summary.tally.coverage.update((f"pipeline{p}", f"d{op % 8}.op{op}", t, "agrees") for p, op, t in cells)
    assert len(html_report(summary)) < 800_000


@pytest.fixture
def browse(tool, tmp_path):
    """The document as Chromium built it."""

    def dom(summary):
        page = tmp_path / "report.html"
        page.write_text(html_report(summary), encoding="utf-8")
        off = ("gpu", "quic", "background-networking", "component-update", "sync")
        flags = ["--headless", "--no-first-run", *(f"--disable-{x}" for x in off), f"--user-data-dir={tmp_path / 'u'}"]
        command = [tool("chromium"), *flags, *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", page.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    return dom


def test_chromium_shows_the_verdict_first_and_then_each_part(browse):
    dom = browse(mixed())
    parts = ["<h1>1 new finding", "Findings over time", "<h2>New", '"op">math.absf', "<mark>1", 'class="sweep"']
    places = [dom.index(part) for part in (*parts, "<h2>Known", "<h2>No longer reproduced", 'class="matrix"')]
    assert places == sorted(places)
    assert re.findall(r'(?:href|src)="([^#"]+)"', dom) == ["https://example.com/1?a=1&amp;b=2"]
    assert "GPU targets are simulated" in dom


def test_chromium_sees_strangers_text_as_text(browse):
    dom = browse(hostile())
    assert not re.search(r'<script|<img|href="[^#]', re.sub(r'title="[^"]*"', "", dom))
    assert "<script>x()</script><img src=x>" in unescape(dom)
    assert "javascript:x()" in dom
