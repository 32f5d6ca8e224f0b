"""The one reader: it blocks on the channel until a whole prompt or a question ends what has arrived."""

import codecs
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from paramiko import Channel

from fabric.files import MIB
from fabric.transport.failures import OutOfStepError
from fabric.transport.replies import LOG_LINE, Prompt, after_echo, is_question, parse_prompt, question_in
from fabric.vrp.terminal_text import clean

# An ending that was foreseen counts at once. Any other may be output that only looks like one, cut off
# at an unlucky place, so it counts after this much silence.
SETTLE_S = 0.5
_AHEAD_S = 4 * SETTLE_S  # for a switch to take up the next line that was typed ahead
_PAGER = "---- More ----"
_MEMBER_VIEW = re.compile(r"\d*GE\d|Eth-Trunk\d")
_TAIL = 4096
_MAX_REPLY = 64 * MIB
_MAX_TIMEOUTS = 20  # a reply that keeps trickling in is given up after this many time-outs in all


class Ending(NamedTuple):
    output: str
    prompt: Prompt | None  # None if the output ends in a question
    foreseen: bool


class Reader:
    def __init__(self, channel: Channel, names: set[str]) -> None:
        self.names = names  # every sysname that the prompt may show
        self.prompt = Prompt("", "", None)
        self.saw_logs = False
        self._channel = channel
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._pieces: list[str] = []

    @property
    def heard(self) -> str:
        """All that the last read received, complete or not."""
        return clean("".join(self._pieces))

    def read(self, echo: str, timeout: float, is_listed: Callable[[str], bool]) -> Ending:
        """Raises TimeoutError after `timeout` seconds of silence, and EOFError if the channel closes."""
        self._pieces = []
        deadline = time.monotonic() + _MAX_TIMEOUTS * timeout
        ending, tail, size = None, "", 0
        while not (ending and ending.foreseen):
            try:
                text = self._receive(min(SETTLE_S, timeout) if ending else timeout)
            except TimeoutError:
                if ending:
                    break
                raise
            size += len(text)
            if size > _MAX_REPLY or time.monotonic() > deadline:
                raise TimeoutError
            tail = (tail + text)[-_TAIL:]
            if tail.rpartition("\n")[2].rpartition("D")[2].strip() == _PAGER:  # "D" ends an erasing escape
                self._channel.sendall(b" ")
                ending, tail = None, ""
            else:
                ending = self._ending(echo, is_listed) if _may_end(tail) else None
        if ending.prompt:
            self.prompt = ending.prompt
            self.names.add(ending.prompt.name)
        return ending

    def read_ahead(self, lines: Sequence[str], timeout: float) -> Iterator[str]:
        """The output of each line that was typed ahead, as it arrives. None counts unless all of them come.

        Each must be its own echo, plain output and the same prompt. Anything else raises OutOfStepError.
        """
        prompt, rest = f"\n{self.prompt.text}", ""
        for number, line in enumerate(lines):
            piece, rest = self._until(prompt, rest, timeout, is_ahead=number > 0)
            echo, _, output = clean(f"{piece}\n").partition("\n")
            has_logs = "%%" in output and "logbuffer" not in line and LOG_LINE.search(output)
            if echo != line or _PAGER in piece or has_logs:
                raise OutOfStepError
            yield output
        if rest:
            raise OutOfStepError

    def _until(self, prompt: str, text: str, timeout: float, is_ahead: bool) -> tuple[str, str]:
        """Read on from `text`. Returns what stands before the prompt, and what follows it."""
        self._pieces, tail, size = [text], text, len(text)
        deadline = time.monotonic() + _MAX_TIMEOUTS * timeout
        while prompt not in tail:
            tail = tail[-_TAIL:]
            waits_for_us = (is_ahead and "\n" not in tail) or _may_end(tail) or tail.endswith(_PAGER)
            try:
                tail += self._receive(min(_AHEAD_S, timeout) if waits_for_us else timeout)
            except TimeoutError:
                if waits_for_us:
                    raise OutOfStepError from None
                raise
            size += len(self._pieces[-1])
            if size > _MAX_REPLY or time.monotonic() > deadline:
                raise TimeoutError
        before, _, after = "".join(self._pieces).partition(prompt)
        return before, after

    def _receive(self, timeout: float) -> str:
        self._channel.settimeout(timeout)
        if not (data := self._channel.recv(MIB)):
            raise EOFError
        self._pieces.append(self._decode(data))
        return self._pieces[-1]

    def _ending(self, echo: str, is_listed: Callable[[str], bool]) -> Ending | None:
        heard = self.heard
        text = after_echo(heard, echo) if echo else heard
        if text is None:
            return None
        interrupted = False
        if "%%" in heard and "logbuffer" not in echo:
            # After a log line the switch may print the prompt and the echo again, or nothing at all.
            interrupted = bool(LOG_LINE.match(text.rpartition("\n")[0].rstrip().rpartition("\n")[2] + "\n"))
            self.saw_logs |= bool(LOG_LINE.search(heard))
            text = LOG_LINE.sub("", text).rstrip("\n") if interrupted else LOG_LINE.sub("", text)
        output, newline, last = text.rpartition("\n")
        if prompt := parse_prompt(last.strip(), self.names, self.prompt.view):
            foreseen = prompt.name in self.names and not self._is_member_echo(prompt, echo)
            return Ending(output + newline, prompt, foreseen and not interrupted)
        if is_question(last):
            return Ending(text, None, is_listed(question_in(text)))
        return None

    def _is_member_echo(self, prompt: Prompt, line: str) -> bool:
        """A port group may repeat a line behind each member's prompt before its own returns."""
        in_group = (self.prompt.view or "").startswith("port-")
        return in_group and bool(_MEMBER_VIEW.match(prompt.view or "")) and not line.startswith("interface")


def _may_end(tail: str) -> bool:
    """A cheap look, so that a long reply is not cleaned again for each piece of it."""
    return tail.rstrip(" \0\a").endswith((">", "]", ":")) or "%%" in tail or "\x1b" in tail[-16:]
