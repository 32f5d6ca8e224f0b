"""Text as a terminal received it, reduced to what the switch meant to print."""

import re

_MORE = "---- More ----"
# The switch erases its pager by moving left, printing spaces and moving left again. Loggers keep all of
# that, drop only the escape character, or drop the moves and leave the 16 or 42 spaces.
_LEFT = r"(?:\x1b|\^\[)?\[[0-9]{1,3}D"
_PAGER = re.compile(
    rf"^ *{_MORE} *\r*\n| {{0,2}}{_MORE}(?:{_LEFT} *{_LEFT}|\x08+ *\x08+|\r +\r| {{42}}| {{16}})?",
    re.MULTILINE,
)
# Backup tools delete the words, and leave what erases them at the start of the next line.
_BARE_ERASE = re.compile(
    rf"^ *+(?:(?:{_LEFT} *+)?{_LEFT}|\x08++ *+\x08*|\r ++\r|(?<= {{16}})\r(?![\r\n]))", re.MULTILINE
)
_MOVES_LEFT = re.compile(r"\[[0-9]{1,3}D")  # quick to look for, which `_BARE_ERASE` is not
_WRAP = " \x1b[1D"  # what an echo gains at the right margin
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[@-Z\\-_])")
_MOVE = re.compile(r"(\x1b\[[0-9]{0,3}[CD]|\x08)")
_EDITED = re.compile(r"^.*?(?:\x1b\[[0-9]{0,3}D|\x08\x08).*", re.MULTILINE)
_ERASED = re.compile(r"[^\x08\n]\x08")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")
_PRINTABLE = bytes(range(32, 127)) + b"\t\n"
_ERROR = re.compile(r"Error(?:\[[0-9]+\])?:.*")  # anchored, it would be tried at every character


def clean(text: str) -> str:
    """Without pager debris, escapes and control characters, and with plain newlines."""
    if _MORE in text:
        text = _PAGER.sub("", text)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    if ("[" in text and _MOVES_LEFT.search(text)) or "\x08" in text or "\r" in text:
        text = _BARE_ERASE.sub("", text).replace("\r", "\n")
    if text.isascii() and not text.encode().translate(None, _PRINTABLE):
        return text
    text = _ESCAPE.sub("", _EDITED.sub(_as_shown, text.replace(_WRAP, "")))
    return _CONTROL.sub("", _ERASED.sub("", text))


def _as_shown(line: re.Match[str]) -> str:
    """A command that was recalled or corrected: the cursor moves, and new text covers the old."""
    screen: list[str] = []
    cursor = 0
    for index, piece in enumerate(_MOVE.split(line[0])):
        if index % 2:
            steps = int(piece[2:-1] or 1) * (1 if piece[-1] == "C" else -1)
            cursor = min(max(cursor + steps, 0), len(screen))
        else:
            typed = _ESCAPE.sub("", piece)
            screen[cursor : cursor + len(typed)] = typed
            cursor += len(typed)
    return "".join(screen).rstrip()


def error_in(text: str) -> str | None:
    """The first `Error:` line of a reply."""
    for found in _ERROR.finditer(text):
        if not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip(" \t"):
            return found[0].strip()
    return None
