"""Collecting what is wrong with the input, so that the user sees all of it at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from fabric.errors import FabriccError, InputError, UnknownError
from fabric.findings import Finding, Source


class UnreadableError(ValueError):
    """A value that cannot be understood. Whoever catches it knows the line."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.message, self.fix = message, fix


class Problems:
    def __init__(self) -> None:
        self._found: dict[Finding, None] = {}

    def add(self, message: str, fix: str, source: Source | None) -> None:
        """Something that cannot be understood."""
        self.note(Finding(InputError.code, "error", message, fix, source=source))

    def note(self, finding: Finding) -> None:
        self._found[finding] = None

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """A failure ends the block, and is reported with the rest."""
        try:
            yield
        except FabriccError as error:
            self._found.update(dict.fromkeys(error.findings))

    @property
    def notes(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self._found if finding.severity in ("warning", "info"))

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self._found if finding.severity in ("error", "unknown")]

    def raise_errors(self) -> None:
        errors = self.errors
        if codes := {error.code for error in errors}:
            kind = UnknownError if codes == {UnknownError.code} else FabriccError
            raise (InputError if InputError.code in codes else kind).of(sorted(errors, key=_position))


def _position(finding: Finding) -> tuple[str, str, int]:
    source = finding.source or Source("")
    return source.file, source.sheet or "", source.line or 0


def shown(value: object) -> str:
    """A user's value for a message: short, and without control characters."""
    if value is None or value == "":
        return "an empty value"
    if isinstance(value, dict | list | tuple):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:60])
    return f"`{escaped}{'...' * (len(text) > 60)}`"


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    names = {name.lower(): name for name in known}
    return next((names[name] for name in get_close_matches(word[:80].lower(), names, 1, cutoff)), None)


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    near = closest(word, known)
    return f"did you mean `{near}`? If not, {otherwise}" if near else otherwise
