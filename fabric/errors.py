"""Expected failures. Anything else that escapes is a bug."""

from collections.abc import Iterable
from typing import Self

from fabric.findings import ExitCode, Finding, Severity, Source


class FabriccError(Exception):
    """The root of fabricc's exceptions; by itself, something that was refused or failed."""

    exit_code = ExitCode.FAILED
    code = "failed"
    severity: Severity = "error"

    def __init__(self, message: str, help: str = "", source: Source | None = None) -> None:
        super().__init__(message)
        self.findings: tuple[Finding, ...] = (
            Finding(self.code, self.severity, message, help, source=source),
        )

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> Self:
        """One exception for several causes, so that the user sees them all at once."""
        causes = tuple(findings)
        error = cls("; ".join(finding.message for finding in causes))
        error.findings = causes
        return error


class InputError(FabriccError):
    """Wrong usage, or a file that cannot be understood."""

    exit_code = ExitCode.USAGE
    code = "invalid-input"


class UnknownError(FabriccError):
    """Expected evidence could not be reached or read."""

    exit_code = ExitCode.UNKNOWN
    code = "sample-incomplete"
    severity = "unknown"
