"""Findings as JUnit XML: a test case for each host, one for the plan, and a skip for each check set aside."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fabric.findings import Finding, Place
from fabric.grouping import by_key
from fabric.report import headline, nics, wording
from fabric.report.document import Report
from fabric.report.wording import one_line

_Located = tuple[Finding, list[Place]]
_NIC_TAGS = {"at-fault": "failure", "stalled": "failure", "cannot-tell": "error"}


def render(report: Report) -> str:
    name = one_line(f"fabricc {report.title}")
    root = Element("testsuites", name=name)
    suite = SubElement(root, "testsuite", name=name)
    if report.verdict.proved:
        properties = SubElement(suite, "properties")
        for proof in report.verdict.proved:
            name, value = one_line(f"proved {proof.check}"), one_line(headline.counted(proof))
            SubElement(properties, "property", name=name, value=value)
    if report.general or not report.by_host:
        _judge(_case(suite, "general"), [(finding, []) for finding in report.general])
    for host, located in _by_host(report).items():
        case = _case(suite, host)
        if report.health(host) == "unjudged":
            SubElement(case, "skipped", message="not judged")
        _judge(case, located)
    for nic in report.nics:
        case = _case(suite, str(nic.place))
        SubElement(case, _NIC_TAGS.get(nic.state, "system-out")).text = one_line(nics.sentence(nic))
    for code, reason, where in report.verdict.not_evaluated:
        message = one_line("; ".join([reason, *wording.places(where, 10)]))
        SubElement(_case(suite, f"{code}: {reason}"), "skipped", message=message)
    for key, path in {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}.items():
        root.attrib[key] = suite.attrib[key] = str(len(suite.findall(f"testcase{path}")))
    SubElement(
        suite, "system-out"
    ).text = f"{one_line(headline.line(report))}\n{headline.network(report)}".strip()
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _by_host(report: Report) -> dict[str, list[_Located]]:
    located: dict[str, list[_Located]] = {host: [] for host in report.by_host}
    for finding in report.verdict.findings:
        own = by_key((place.host, place) for place in finding.where)
        for host, places in own.items():
            located[host].append((finding, places))
    return located


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=one_line(name))


def _judge(case: Element, located: Sequence[_Located]) -> None:
    """JUnit's failure is something wrong, and its error something that could not be told."""
    if not located:
        return
    text = "\n\n".join(wording.plain(*each) for each in located)
    for severity, tag in (("error", "failure"), ("unknown", "error")):
        if worst := next((finding for finding, _ in located if finding.severity == severity), None):
            SubElement(case, tag, type=worst.code, message=one_line(worst.message)).text = text
            return
    SubElement(case, "system-out").text = text
