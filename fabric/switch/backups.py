"""One backup file, as Oxidized, RANCID or a terminal's log leaves it."""

import re

from fabric.switch.commands import CONFIGURATION, VERSION, abbreviates
from fabric.switch.terminal_text import clean

_PROMPT = re.compile(r"^(?:<[^<>\n]+>|\[[~*][^\[\]\n]+\]) ?(.*)\n?", re.MULTILINE)
_COMMENTS = re.compile(r"(?:(?:[!#].*|[ \t]*)\n)*+")
_VERSION_COMMENT = re.compile(r"^[!#].*Version [^(\n]*\([^()\n]*V[0-9]{3}R[0-9]{3}", re.MULTILINE)
_KEPT_COMMENT = re.compile(r"^!(?:Software Version|Last configuration).*\n", re.MULTILINE)


def outputs_in(backup: str) -> dict[str, str]:
    """The configuration and, if the backup holds it, the version."""
    text = clean(backup)
    outputs = _replies(text) if "\n<" in text or "\n[" in text or text.startswith(("<", "[")) else {}
    configuration = outputs.get(CONFIGURATION, text)
    # Both tools put what else they ask the switch into comments above the configuration.
    match = _COMMENTS.match(configuration)
    comments = match[0] if match else ""
    if _VERSION_COMMENT.search(comments):
        outputs.setdefault(VERSION, comments)
    header = "".join(_KEPT_COMMENT.findall(comments)) + ("#\n" if comments else "")
    return {**outputs, CONFIGURATION: header + configuration[len(comments) :]}


def _replies(log: str) -> dict[str, str]:
    """The last reply to each command. A log that starts after the command holds only the closing prompt."""
    before, *rest = _PROMPT.split(log)
    outputs = {CONFIGURATION: before}
    for typed, reply in zip(rest[::2], rest[1::2], strict=True):
        whole = re.sub(r"(?: +all)?(?: *\| *no-more)? *$", "", typed[:200], count=1)
        for command in (CONFIGURATION, VERSION):
            if abbreviates(whole, command):
                outputs[command] = reply
        if not typed.strip() and not outputs[CONFIGURATION].strip():
            outputs[CONFIGURATION] = reply
    return outputs
