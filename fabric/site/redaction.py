"""Keeping passwords out of the lines that errors quote."""

import re

MAX_SHOWN = 240  # characters of one line

_PASSWORDS = ("pass", "pasw", "psw", "pssw", "pwd", "密码", "口令")
_SECRET_WORDS = (*_PASSWORDS, "secret", "token", "community", "credential", "api_key", "apikey")
# A URL may hold a login, and an anchored scalar may be used as a password elsewhere.
_HINTS = (*_SECRET_WORDS, "://", "&")


def names_secret(key: str) -> bool:
    """Whether the value under this key or heading must never be shown."""
    lowered = key.lower()
    return any(word in lowered for word in _SECRET_WORDS)


def showable_lines(text: str) -> list[str]:
    """The lines of a YAML file. One that may hold a secret, or continue one, is blank."""
    lowered = text.lower()
    hints = [hint for hint in _HINTS if hint in lowered]
    lines = re.sub("[\x85\u2028\u2029]", "\n", text).split("\n")
    secret_indent: int | None = None
    for index, line in enumerate(lines if hints else ()):
        indent = len(line) - len(line.lstrip())
        if secret_indent is not None and (indent > secret_indent or ": " not in f"{line} " or "\t" in line):
            lines[index] = ""
        elif any(map(line.lower().__contains__, hints)):
            lines[index], secret_indent = "", indent
        else:
            secret_indent = None
    return [line[:MAX_SHOWN].rstrip() for line in lines]
