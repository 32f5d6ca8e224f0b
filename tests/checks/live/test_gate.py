import pytest

from fabric.checks.gate import new_errors
from fabric.findings import Finding, Place, Verdict


def found(code, *hosts, severity="error", message="wrong"):
    return Finding(code, severity, message, where=tuple(Place(host, "100GE1/0/1") for host in hosts))


@pytest.mark.parametrize(
    ("before", "after", "stops_at"),
    [
        ([], found("lossless-drop", "A"), ["A"]),
        ([], found("lossless-drop", "Unreached"), ["Unreached"]),
        ([], found("slow-receiver", "A", severity="warning"), []),
        ([found("lossless-drop", "A")], found("lossless-drop", "A", "B"), ["B"]),
        ([found("deadlock-detected", "A", severity="warning")], found("deadlock-detected", "A"), ["A"]),
        ([found("deadlock-detected", "A")], found("deadlock-unrecovered", "A"), []),
        ([found("pause-storm", "A")], found("pause-storm", "A", "B", message="more pauses"), []),
        ([found("pause-storm", "A", "B")], found("pause-storm", "B", "A"), ["B", "A"]),
        ([], found("drift", "Unreached"), []),
        ([found("drift", "A")], found("drift", "A", message="another setting"), ["A"]),
        ([], found("sample-incomplete", "A", "Unreached", severity="unknown"), ["A"]),
    ],
)
def test_only_new_errors_stop_a_run(before, after, stops_at):
    errors = new_errors(Verdict.of(before), Verdict.of([after]), {"A", "B"})
    assert [place.host for error in errors for place in error.where] == stops_at
