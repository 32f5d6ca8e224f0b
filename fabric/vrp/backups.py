"""One switch's backup file, as Oxidized, RANCID or a terminal's log leaves it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.commands import CONFIGURATION, VERSION, split_scope
from fabric.vrp.terminal_log import Exchange, exchanges
from fabric.vrp.terminal_text import clean, error_in

_COMMENTS = re.compile(r"(?:(?:[!#].*|[ \t]*)\n)*+")
_VERSION_COMMENT = re.compile(r"^[!#].*Version [^(\n]*\([^()\n]*V[0-9]{3}R[0-9]{3}", re.MULTILINE)
_KEPT_COMMENT = re.compile(r"^!(?:Software Version|Last configuration).*\n", re.MULTILINE)
_CHASSIS = re.compile(r"^[!#] *Chassis type: *(\S+)", re.MULTILINE)
_RELEASE = re.compile(r"Software Version (V[0-9]{3}R[0-9]{3}C[0-9]{2}\w*)")
# All that is left of a pager whose words and cursor moves were both dropped. No view is nested so deep.
_PAGER_SPACES = re.compile(r"\n(?: {44}| {42}| {18}| {16})(?= ?\S)")
# `include-default` marks defaults with `~`. A default view stays if something in it was configured.
_DEFAULT_VIEW = re.compile(r"^~(?=[a-z].*\n(?: +~.*\n)*+ +[a-z])", re.MULTILINE)
_DEFAULT = re.compile(r"^ *~[a-z].*\n", re.MULTILINE)
_TABLE_ROW = re.compile(r"^[ \t]*[0-9]+GE[0-9/:]+[ \t]+\S", re.MULTILINE)
_STRAY_COMMAND = re.compile(r"^[^\s#!].{0,300}?[#$%>\]] ?dis[play]* ", re.MULTILINE | re.IGNORECASE)
# Headings of the tables that show faults. A reader that goes by labels would pass over them.
_HEADING = re.compile(
    r"Received\(Frames\)|CIR/PIR +Passed|InUti +OutUti|TriggerMode|ECN-marked|Tail drop occurs"
)
_LABEL = re.compile(r"Line protocol current state|transceiver information|Current messages|AlarmName")
_ALARMING = re.compile(r"linkDown|hwXQoS|hwOptical|CrcError|hwErrordown|\b(?:Critical|Major)\b")
_DENIED = re.compile("Unrecognized command|permission")
# The displays from which `verify` takes its evidence.
_EVIDENCE = ("dcb", "qos", "ai-ecn", "interface", "lldp", "error-down")
_AGAIN = f"log `{CONFIGURATION}` again"


class PassedOver(NamedTuple):
    """A part of a log that is not judged."""

    what: str
    why: str
    line: int
    matters: bool  # whether it could change a verdict


class BareConfiguration(str):
    """What `read_backup` left of a file, which need not go through it again."""

    __slots__ = ()


class Backup(NamedTuple):
    outputs: dict[str, str]  # by command, as in a snapshot
    passed_over: tuple[PassedOver, ...]


def outputs_in(backup: str) -> dict[str, str]:
    return read_backup(backup).outputs


def read_backup(text: str) -> Backup:
    """Raises UnknownError if it plainly lacks the configuration that runs."""
    log = exchanges(clean(text))
    configuration = _last_configuration(log)
    _require_current(log, configuration)
    displays, passed_over = _displays(log, configuration)
    outputs = _configuration_and_version(configuration.reply) | displays
    return Backup(outputs, (*passed_over, *_unaccounted(log, configuration)))


def _last_configuration(log: Sequence[Exchange]) -> Exchange:
    """A log that starts after the command holds the reply alone."""
    if asked := [each for each in log if each.command == CONFIGURATION]:
        return next((each for each in reversed(asked) if not each.refused), asked[-1])
    if unasked := [each for each in log if not each.typed and "\nreturn" in each.reply]:
        return unasked[-1]
    if any(each.starts("display saved-configuration") for each in log):
        raise UnknownError("the log holds the saved configuration, not the running one", _AGAIN)
    if any(each.starts("display") for each in log) and "sysname " not in log[0].reply:
        raise UnknownError(f"the log holds no `{CONFIGURATION}` that is whole and unfiltered", _AGAIN)
    return log[0]


def _require_current(log: Sequence[Exchange], configuration: Exchange) -> None:
    error = error_in(configuration.reply) if configuration.refused else None
    if error and _DENIED.search(error):
        raise UnknownError(
            f"the switch refused `{CONFIGURATION}`: {error[:120]}", "use an account of privilege level 3"
        )
    changed = _last_change(log)
    if changed > configuration.line:
        raise UnknownError(f"line {changed} of the log changes the configuration after it was shown", _AGAIN)
    hosts = {each.host for each in log if each.command == CONFIGURATION and each.line > changed}
    if len(hosts) > 1:
        names = ", ".join(f"`{host}`" for host in sorted(hosts))
        raise UnknownError(f"the log holds the configurations of {names}", "keep one file for each switch")


def _last_change(log: Sequence[Exchange]) -> int:
    """Its line, or 0."""
    return max((each.line for each in log if is_change(each)), default=0)


def is_change(each: Exchange) -> bool:
    changes = ("commit", "rollback configuration", "abort trial")
    return len("".join(each.words)) > 2 and any(map(each.starts, changes)) and not each.refused


def is_evidence(each: Exchange) -> bool:
    """By its topic; or by what it shows, as do a filtered log and `display diagnostic-information`."""
    if not each.command and (_ALARMING.search(each.reply) or _HEADING.search(each.reply)):
        return True
    return any(each.starts(f"display {topic}") for topic in _EVIDENCE)


def _displays(log: Sequence[Exchange], configuration: Exchange) -> tuple[dict[str, str], list[PassedOver]]:
    """The last reply to each command, and what that leaves out."""
    host = configuration.host or next((each.host for each in log if each.host), "")
    changed = _last_change(log)
    asked = [(each, each.command) for each in log if each.starts("display") and each is not configuration]
    answered = {command for each, command in asked if each.host == host and not each.refused}
    outputs: dict[str, str] = {}
    passed_over = []
    for each, command in reversed(asked):
        if each.typed.endswith("?"):
            continue  # the switch's own help
        if each.refused and (command in (None, CONFIGURATION, VERSION) or command in answered):
            continue  # a slip of the hand, with nothing in it
        if each.host != host:
            why = "it is of another switch"
        elif command is None:
            why = "a filter narrows it" if "|" in "".join(each.words) else "fabricc does not read it"
        elif each.line < changed and command != VERSION:
            why = "the configuration changed after it"
        elif command != (whole := split_scope(command)[0]) and whole in answered:
            why = f"`{whole}` is read instead"
        elif (
            command != CONFIGURATION and outputs.setdefault(command, each.reply).split() == each.reply.split()
        ):
            continue
        else:
            why = "a later reply to it is read instead"
        matters = is_evidence(each)
        passed_over.append(PassedOver(f"`{command or ' '.join(each.words[:8])}`", why, each.line, matters))
    return outputs, passed_over[::-1]


def _unaccounted(log: Sequence[Exchange], configuration: Exchange) -> Iterator[PassedOver]:
    for each in log:
        yield from unaccounted(each, each is configuration, each.starts("display"))


def unaccounted(each: Exchange, is_configuration: bool, is_display: bool) -> Iterator[PassedOver]:
    if _holds_stray_output(each, is_configuration, is_display):
        yield PassedOver("some output", "no prompt and `display` stand before it", each.line, True)
    if each.messages:
        matters = any(map(_ALARMING.search, each.messages))
        yield PassedOver(
            "what `terminal monitor` printed", "only `display` output is judged", each.line, matters
        )


def _holds_stray_output(each: Exchange, is_configuration: bool, is_display: bool) -> bool:
    """Output that no command accounts for, as under a prompt of an unknown form."""
    text = each.reply
    if is_configuration:
        text = text.partition("\nsysname ")[0] + "\n" + text.partition("\nreturn\n")[2]
    if len({" ".join(found.split()) for kind in (_HEADING, _LABEL) for found in kind.findall(text)}) > 1:
        return True
    may_hold_tables = is_display and not is_configuration
    return bool(_STRAY_COMMAND.search(text) or (not may_hold_tables and _TABLE_ROW.search(text)))


def _configuration_and_version(text: str) -> dict[str, str]:
    if "\n" + 16 * " " in text:
        text = _PAGER_SPACES.sub("\n", text)
    if "~" in text:
        text = _DEFAULT.sub("", _DEFAULT_VIEW.sub("", text))
    # Both tools put what else they ask the switch into comments above the configuration.
    match = _COMMENTS.match(text)
    comments = match[0] if match else ""
    header = "".join(_KEPT_COMMENT.findall(comments)) + ("#\n" if comments else "")
    outputs: dict[str, str] = {CONFIGURATION: BareConfiguration(header + text[len(comments) :])}
    version = comments if _VERSION_COMMENT.search(comments) else ""
    if chassis := _CHASSIS.search(comments):  # RANCID's own wording of `display version`
        release = _RELEASE.search(comments)
        version = version or (f"Version ({release[1]})\n" if release else "")
        version = version and f"{version}{chassis[1]} version information\n"
    return outputs | ({VERSION: version} if version else {})
