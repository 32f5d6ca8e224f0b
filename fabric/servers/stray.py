"""What the readers of pasted output share: plain lines, and naming those that they pass over."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from fabric.errors import InputError
from fabric.files import read_text
from fabric.vrp.terminal_text import clean

looks_like_error = re.compile(
    r"(?<!last )(?<![\w-])(errors?|fail(ed|ure|s)?(?! login)|fatal|abort(ed|ing)?|denied|killed"
    r"|invalid|cannot|unable to (?!resolve host)\w+|not (found|permitted|supported|exist)|no such"
    r"|timed? ?out|terminated|segmentation fault|traceback|non-zero|(exited on|received) signal"
    r"|core dumped|link (is )?down)\b|\u9519\u8bef|\u5931\u8d25",  # "error" and "failed" in Chinese
    re.I,
).search
_SHOWN = 3


def plain_lines(text: str) -> list[str]:
    """Those that are not blank, with their words one space apart."""
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]


def is_output(path: Path, limit: int, recognised: Callable[[str], object]) -> bool:
    """Any `.txt` file is, and any other with a line that the reader knows."""
    try:
        return path.suffix.lower() == ".txt" or any(
            map(recognised, plain_lines(clean(read_text(path, limit))))
        )
    except InputError:
        return False


def quoted(lines: Sequence[str]) -> str:
    shown = ", ".join(f"`{line[:80]}`" for line in lines[:_SHOWN])
    return f"{shown} and {len(lines) - _SHOWN:,} more" if lines[_SHOWN:] else shown
