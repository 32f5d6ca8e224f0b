"""What can go wrong over SSH, by what the caller may do about it.

Messages leave the host out, so that one cause on many hosts merges into one finding.
"""

from dataclasses import replace

from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Place


class UnreachableError(UnknownError):
    """No session came about, and nothing was sent. Trying again is safe."""


class AccessError(UnknownError):
    """A host key, an algorithm or an account stands in the way. Trying again cannot help."""


class LoginRefusedError(AccessError):
    """The credentials were refused, here or on so many hosts that they were not tried here."""


class ConnectionLostError(UnknownError):
    """The session dropped or hung, and is closed. The last line may or may not have taken effect."""


class OutOfStepError(ConnectionLostError):
    """Displays were typed ahead, and the replies are not plainly theirs. The session is closed."""

    def __init__(self, message: str = "the switch did not answer lines that were typed ahead") -> None:
        super().__init__(message)


class StoppedError(UnknownError):
    """The run was stopped before this host's turn."""

    def __init__(self, message: str = "the run was stopped before this host was reached") -> None:
        super().__init__(message)


class RefusedError(FabriccError):
    """The switch said no. The session is still usable."""

    code = "command-refused"


class QuestionError(RefusedError):
    """The switch asked something unforeseen, and it was declined."""


def finding_at(host: str, error: FabriccError) -> Finding:
    """A host's failure, as a finding that names it."""
    finding = error.findings[0]
    return replace(finding, where=finding.where or (Place(host),))
