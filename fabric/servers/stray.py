"""Lines that a reader of pasted output passes over."""

import re
from collections.abc import Sequence

_ERROR = re.compile(
    r"(?<!last )(?<![\w-])(errors?|fail(ed|ure|s)?(?! login)|fatal|abort(ed|ing)?|denied|killed"
    r"|invalid|cannot|unable to (?!resolve host)\w+|not (found|permitted|supported|exist)|no such"
    r"|timed? ?out|terminated|segmentation fault|traceback|non-zero|(exited on|received) signal"
    r"|core dumped|link (is )?down)\b|\u9519\u8bef|\u5931\u8d25",  # "error" and "failed" in Chinese
    re.I,
)
_SHOWN = 3


def looks_like_error(line: str) -> bool:
    return bool(_ERROR.search(line))


def quoted(lines: Sequence[str]) -> str:
    shown = ", ".join(f"`{line[:80]}`" for line in lines[:_SHOWN])
    return f"{shown} and {len(lines) - _SHOWN:,} more" if lines[_SHOWN:] else shown
