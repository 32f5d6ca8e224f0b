"""A terminal as bytes on a wire: login text, echo, line editing, the pager, and their faults."""

import codecs
import re
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from fabric.lab.edit import USER
from fabric.lab.terminal import MAX_LINE, Reply, Terminal
from fabric.lab.timeline import stamp

MORE = "  ---- More ----"
ERASE_MORE = f"\x1b[16D{' ' * 16}\x1b[16D"
_KEYS = re.compile(r"\r\n?|\x1b\[[0-9;]*[A-Za-z~]|[\x00-\x1f\x7f?]|[^\x00-\x1f\x7f?]+")
_PASSWORD_QUESTION = "The password needs to be changed. Change now? [Y/N]:"
_BANNER = "#### <Authorised use only>\n[Changes are logged]\nAsk <noc> first -> [ticket]\n"
_LOG = "{:%b %d %Y %H:%M:%S}+00:00 {} %%01RM/4/ROUTERID_CHANGE(l)[1]:The router ID is 0.0.0.0. (InstanceID=0)"


class Wire(Protocol):
    def write(self, text: str) -> None: ...
    def hang_up(self) -> None: ...
    def later(self, seconds: float, action: Callable[[], None]) -> None: ...


class Console:
    def __init__(self, terminal: Terminal, wire: Wire, width: int) -> None:
        self._terminal = terminal
        self._switch = terminal.switch
        self._wire = wire
        self._width = width
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._keys: deque[str] = deque()
        self._line = ""
        self._prompt = ""
        self._output: list[str] = []
        self._unpaged: list[str] = []
        self._after_return = False
        self._waiting = False

    def greet(self) -> None:
        faults = self._switch.faults
        if faults.holds("banner"):
            self._say(_BANNER)
        if faults.holds("login-question") or faults.holds("password-change"):
            self._say("\nWarning: The initial password poses security risks.\n")
            decline = self._terminal.close if faults.holds("password-change") else self._welcome
            self._terminal.ask(_PASSWORD_QUESTION, self._terminal.close, decline)
        else:
            self._say(f"\n{self._welcome()}")
        self._show_prompt(self._terminal.prompt)
        self._flush()

    def receive(self, data: bytes) -> None:
        self._keys.extend(_KEYS.findall(self._decode(data)))
        self._work()

    def _welcome(self) -> str:
        online = len(self._switch.terminals)
        return (
            f"Info: The max number of VTY users is {self._switch.spec.vty_lines}, the number of current VTY "
            f"users online is {online}, and total number of terminal users online is {online}.\n"
            f"      The current login time is {stamp(self._switch.timeline.now())}.\n"
        )

    def _say(self, text: str) -> None:
        self._output.append(text.replace("\n", "\r\n"))

    def _flush(self) -> None:
        if self._output:
            self._wire.write("".join(self._output))
            self._output.clear()

    def _work(self) -> None:
        while self._keys and not self._waiting and not self._terminal.closed:
            self._press(self._keys.popleft())
        self._flush()
        if self._terminal.closed and not self._waiting:
            self._wire.hang_up()

    def _press(self, key: str) -> None:
        second_half, self._after_return = self._after_return and key in ("\n", "\0"), key == "\r"
        if second_half:
            return
        if self._unpaged:
            self._turn_page(key)
        elif key[0] in "\r\n":
            self._enter()
        elif key in ("\b", "\x7f") and self._line:
            self._line = self._line[:-1]
            self._say("\x1b[1D \x1b[1D")
        elif key == "?":
            self._help()
        elif key == "\x1a" and self._terminal.view != USER:
            self._line = "return"
            self._enter()
        elif key == "\x03":
            self._line = ""
            self._say(f"\n{self._prompt}")
        elif key.isprintable():
            self._type(key[: MAX_LINE + 1 - len(self._line)])

    def _type(self, text: str) -> None:
        """Echo, with the mark that a switch leaves where the line reaches the margin."""
        column = len(self._prompt) + len(self._line)
        self._line += text
        while len(text) >= (room := self._width - column % self._width):
            self._say(f"{text[:room]} \x1b[1D")
            text, column = text[room:], 0
        self._say(text)

    def _help(self) -> None:
        self._switch.record(
            "line", session=self._terminal.session, prompt=self._prompt, line=f"{self._line}?"
        )
        words = "".join(f"  {word}\n" for word in self._terminal.next_words(self._line))
        self._say(f"?\n{words}\n{self._prompt}{self._line}")

    def _enter(self) -> None:
        line, self._line = self._line, ""
        reply = self._terminal.send(line)
        if self._switch.faults.holds("no-type-ahead"):
            self._keys.clear()
        if "log" in reply.faults:
            self._interrupt_echo(line)
        hang = reply.faults.get("hang")
        delay = hang.seconds if hang else self._switch.options.line_ms / 1000
        if reply.faults.keys() & {"drop-before", "drop-after"}:
            return
        self._say("\n")
        if delay == 0:
            self._answer(reply, line)
            return
        self._waiting = True
        if delay is not None:
            self._wire.later(delay, lambda: self._resume(reply, line))

    def _interrupt_echo(self, line: str) -> None:
        if self._output and self._output[-1] == line:
            self._output[-1] = line[: len(line) // 2]
        now = datetime.fromtimestamp(self._switch.timeline.now(), UTC)
        self._say(f"\n{_LOG.format(now, self._switch.running.sysname)}\n{self._prompt}{line}")

    def _resume(self, reply: Reply, line: str) -> None:
        self._waiting = False
        self._answer(reply, line)
        self._work()

    def _answer(self, reply: Reply, line: str) -> None:
        self._prompt = reply.prompt
        if self._page_length and "no-more" not in line and not reply.asks:
            self._unpaged = reply.text.splitlines(keepends=True)
            self._show_page(self._page_length)
            return
        self._say(reply.text)
        if reply.asks:
            self._say(reply.prompt)
        elif not reply.closed:
            self._show_prompt(reply.prompt)

    @property
    def _page_length(self) -> int:
        return 24 if self._switch.faults.holds("pager") else self._terminal.page_length

    def _show_prompt(self, prompt: str) -> None:
        self._prompt = prompt
        self._say(prompt if prompt == _PASSWORD_QUESTION else f"\n{prompt}")

    def _show_page(self, length: int) -> None:
        self._say("".join(self._unpaged[:length]))
        del self._unpaged[:length]
        if self._unpaged:
            self._say(MORE)
        else:
            self._show_prompt(self._prompt)

    def _turn_page(self, key: str) -> None:
        """A space shows a page and Enter a line; any other key ends the output."""
        if key[1:] and key[0] != "\r" and key.isprintable():
            self._keys.appendleft(key[1:])
        self._say(ERASE_MORE)
        if key[0] not in " \r\n":
            self._unpaged.clear()
        self._show_page(self._page_length or 24 if key[0] == " " else 1)
