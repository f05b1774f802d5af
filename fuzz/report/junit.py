"""A summary as JUnit XML: a test for each finding, and one for whether enough was checked."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mxfuzz.fuzz.campaign.summary import Summary
from mxfuzz.fuzz.report.outline import facts, groups
from mxfuzz.fuzz.report.terminal import finding_text, printable


def _legal(text: str) -> str:
    """Replace what XML 1.0 cannot hold: most control characters, a lone surrogate, U+FFFE and U+FFFF."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items()})
    element.text = _legal(text)
    return element


def junit_report(summary: Summary) -> str:
    root, prefix = Element("testsuites"), f"mxfuzz.{summary.command}"
    suite = _add(root, "testsuite", name=prefix, time=f"{summary.seconds:.2f}")
    properties = _add(suite, "properties")
    for name, value in {**summary.compilers, "seed": str(summary.seed)}.items():
        _add(properties, "property", name=name, value=value)
    enough = _add(suite, "testcase", classname=prefix, name="enough was checked", time=f"{summary.seconds:.2f}")
    if summary.doubt:
        _add(enough, "error", summary.doubt, message=summary.doubt, type="could not tell")
    _add(enough, "system-out", "\n".join(facts(summary)))
    for kind, heading, findings in groups(summary):
        for finding in findings:
            signature, text = finding.case.signature, finding_text(finding, heading)
            test = _add(suite, "testcase", classname=prefix, name=f"{signature.title} [{signature.id}]", time="0")
            if kind == "new":
                _add(test, "failure", text, message=signature.title, type=signature.verdict)
                continue
            if kind == "known" and finding.case.known:
                _add(test, "skipped", message=f"known: {finding.case.known.reason}")
            _add(test, "system-out", text)
    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    root.attrib = {name: value for name, value in suite.attrib.items() if name != "skipped"}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
