"""How an emulated switch says no."""

from fabric.errors import FabriccError


class Refused(FabriccError):  # noqa: N818 - reads as the switch's verdict
    """The switch answers with an `Error:` line."""


class SyntaxRefused(Refused):
    """A refusal that points at a column of the line with a caret."""

    def __init__(self, reason: str, column: int) -> None:
        super().__init__(f"{reason} found at '^' position.")
        self.column = column


class WrongParameter(Refused):
    """A well-formed argument that this switch cannot take; the caret goes under it."""

    def __init__(self, argument: str) -> None:
        super().__init__("Wrong parameter found at '^' position.")
        self.argument = argument
