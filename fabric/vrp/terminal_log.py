"""A terminal log, split at its prompts. It may visit several switches, and repeat a command."""

import re
from typing import NamedTuple

from fabric.vrp import commands
from fabric.vrp.terminal_text import error_in

_NAME = r"[^<>\[\]\n]{1,300}"
_DISPLAY = r"(?= ?(?:run +)?(?i:di[splay]{0,5}) )"
# Output can resemble a prompt. So one with something before it, such as a logger's time, or one without
# `~` or `*`, counts only before a `display`.
_PROMPT = re.compile(
    rf"^(?:(?P<plain><{_NAME}>|\[[~*]{_NAME}\])(?![^\n]{{0,40}}?[>\]]{_DISPLAY})"
    rf"|(?:[ \t]*|[^\s#!][^\n]{{0,60}}?)(?P<loose><{_NAME}>|\[{_NAME}\]){_DISPLAY})(?P<typed>.*)\n?",
    re.MULTILINE,
)
_KNOWN = [command for name, command in vars(commands).items() if name.isupper() and isinstance(command, str)]
_STAMP = re.compile(r"^\[[0-9][0-9:./ -]{7,26}\] ?", re.MULTILINE)  # a logger's, before each line
# What `terminal monitor` prints in the midst of other output. A narrow terminal cuts it at 80 columns.
_MESSAGE = re.compile(
    r"^(?=#[0-9]+/\w+/\w+/|.{0,80} %%[0-9]{2}[\w-]+/[0-7]/)(?:.{79}[^)\n]\n)*.*", re.MULTILINE
)
_PORT_VIEW = re.compile(r"-(?:[0-9]*GE[0-9]+/[0-9/:.]+|Eth-Trunk[0-9.]+)$")
_UNPAGED = re.compile(r"\| ?no-m(?:o|or|ore)?$")
_SCOPE = re.compile(r"(?P<keyword>[a-z]+) (?:(?P<slot>[0-9]+)|(?P<kind>[0-9]+ge?) ?(?P<number>[0-9/:]+))")
_ONE_PORT = re.compile(r"(?P<kind>[0-9]+)ge? ?(?P<number>[0-9/:]+)(?P<rest>.*)")


class Exchange(NamedTuple):
    """A command and its reply. What stands before the first prompt is one too, with no host."""

    host: str  # as the prompt names it
    typed: str
    reply: str
    line: int
    messages: tuple[str, ...] = ()  # the switch's log lines, taken out of the reply

    @property
    def words(self) -> list[str]:
        words = _UNPAGED.sub("", " ".join(self.typed.lower().split())).split()
        return words[1:] if words[:1] == ["run"] else words

    @property
    def refused(self) -> bool:
        return error_in(self.reply[:400]) is not None

    def starts(self, command: str) -> bool:
        """Whether it begins with these words, however they were abbreviated."""
        return commands.abbreviates(" ".join(self.words[: len(command.split())]), command)

    @property
    def command(self) -> str | None:
        """In full, as a snapshot names it. None if fabricc does not read it, or a filter narrows it."""
        if not self.starts("display"):
            return None
        if self.starts(commands.PORT_DETAILS) and (one := _ONE_PORT.fullmatch(" ".join(self.words[2:]))):
            port = f"{commands.PORT_DETAILS} {one['kind']}GE{one['number']}"
            if commands.abbreviates(one["rest"], "transceiver verbose"):
                return f"{port} transceiver verbose"
            return None if one["rest"] else port
        return next(filter(None, (self._form_of(known) for known in _KNOWN if self.starts(known))), None)

    def _form_of(self, command: str) -> str | None:
        rest = " ".join(self.words[len(command.split()) :])
        if command == commands.CONFIGURATION:
            return command if rest == "all" or "include-default".startswith(rest) else None
        if not (scope := _SCOPE.fullmatch(rest)):
            return None if rest else command
        if scope["slot"]:
            return f"{command} slot {scope['slot']}" if "slot".startswith(scope["keyword"]) else None
        port = f"{scope['kind'].rstrip('ge')}GE{scope['number']}"
        return f"{command} interface {port}" if "interface".startswith(scope["keyword"]) else None


def exchanges(log: str) -> list[Exchange]:
    """In order. The text must be `clean`."""
    log = _STAMP.sub("", log) if "[" in log else log
    prompts = list(_PROMPT.finditer(log)) if "<" in log or "[" in log else []
    if margin := _margin(log, prompts):
        log = margin.sub("", log)
        prompts = list(_PROMPT.finditer(log))
    starts = [*(prompt.start() for prompt in prompts), len(log)]
    found = [Exchange("", "", log[: starts[0]], 1)]
    host, line = "", 1 + log.count("\n", 0, starts[0])
    for prompt, end in zip(prompts, starts[1:], strict=True):
        shown = prompt["plain"] or prompt["loose"]
        host = _host(shown, host)
        found.append(Exchange(host, prompt["typed"].strip(), log[prompt.end() : end], line))
        line += log.count("\n", prompt.start(), end)
    return list(map(_without_messages, found))


def _margin(log: str, prompts: list[re.Match[str]]) -> re.Pattern[str] | None:
    """What stands before the prompts and the output alike: a logger's time, a mail's `>`, an indent."""
    first = next((prompt for prompt in prompts if prompt["loose"]), None)
    if not first or not (before := log[first.start() : first.start("loose")]):
        return None
    shape = re.sub("[0-9]", "[0-9]", re.sub("[A-Za-z]", "[A-Za-z]", re.escape(before)))
    margin = re.compile("^" + re.sub(r"\\ $", "(?: |$)", shape), re.MULTILINE)
    lines = [line for line in log[first.start() :].split("\n") if line.strip()]
    share = sum(bool(margin.match(line)) for line in lines) / len(lines)
    return margin if share >= (0.7 if before.strip() else 0.99) else None  # output has indents of its own


def _without_messages(each: Exchange) -> Exchange:
    """Blank lines take their place. Left in a configuration, they would end its views."""
    if " %%" not in each.reply and "/CID=" not in each.reply:
        return each
    unheaded = not each.host and "\nreturn" not in each.reply
    if unheaded or (each.starts("display") and each.command in (None, commands.LOG)):
        return each
    reply = _MESSAGE.sub(lambda message: "\n" * message[0].count("\n"), each.reply)
    messages = tuple(message.replace("\n", "") for message in _MESSAGE.findall(each.reply))
    return each._replace(reply=reply, messages=messages)


def _host(prompt: str, before: str) -> str:
    """A view's prompt adds `-view` to the name, and a name may hold a `-` too."""
    name = prompt[1:-1].lstrip("~*")
    if prompt[0] == "<":
        return name
    return before if before and name.startswith(f"{before}-") else _PORT_VIEW.sub("", name)
