"""One login: a line goes in, and text and a prompt come out."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from fabric.lab.candidate import Candidate, ConflictError, PendingLine
from fabric.lab.command_table import ALL_COMMANDS
from fabric.lab.config import Config
from fabric.lab.edit import SYSTEM, USER, Editor, View
from fabric.lab.errors import Refused, SyntaxRefused, WrongParameter
from fabric.lab.filters import split_filters
from fabric.lab.grammar import Grammar, ParsedLine
from fabric.lab.registry import Command, grammars
from fabric.lab.spec import ManualReading

if TYPE_CHECKING:
    from fabric.lab.faults import Fault
    from fabric.lab.switch import Switch

Answer = Callable[[], str | None]
MAX_LINE = 3100
_SECRET = re.compile(r"\b(password|cipher|community|key)\s.*", re.IGNORECASE)
_ERROR = re.compile(r"^Error:", re.MULTILINE)
_CHOOSE = "Error: Please choose 'YES' or 'NO' first before pressing 'Enter'. [Y/N]:"
_NO_PERMISSION = "You do not have permission to run the command or the command is incomplete."
_UNEXPECTED = "Warning: This operation may interrupt services. Continue? [Y/N]:"


class Reply(NamedTuple):
    text: str  # whole lines
    prompt: str  # or the question; empty once the login has ended
    asks: bool = False
    closed: bool = False
    faults: Mapping[str, Fault] = {}  # those that hit this line, for the wire to play

    @property
    def failed(self) -> bool:
        return _ERROR.search(self.text) is not None or self.prompt == _CHOOSE


class _Question(NamedTuple):
    text: str
    answers: Mapping[str, Answer]  # by letter; "" takes any text


class Terminal:
    def __init__(self, switch: Switch, user: str, vty: int) -> None:
        self.switch = switch
        self.user = user
        self.vty = vty
        self.session = next(switch.lab.session_numbers)
        self.view = USER
        self.candidate: Candidate | None = None
        self.line = ""  # the command being run, as typed
        self.immediate = False
        self.falls_back = True
        self.page_length = 24
        self.closed = False
        self.quit = False  # the user ended the login, as opposed to a drop
        self.on_close: Callable[[], None] = lambda: None
        self._question: _Question | None = None

    @property
    def config(self) -> Config:
        """What this login sees: the running configuration with its own pending lines."""
        return self.candidate.config if self.candidate else self.switch.running

    @property
    def prompt(self) -> str:
        if self._question:
            return self._question.text
        return self.prompt_in(self.view)

    @property
    def level(self) -> int:
        return 2 if self.switch.faults.holds("low-privilege") else self.switch.spec.level

    def prompt_in(self, view: View) -> str:
        name = self.switch.running.sysname
        if view == USER:
            return f"<{name}>"
        return f"[{'' if self.immediate else '*' if self.candidate else '~'}{name}{view.suffix}]"

    def reads(self, reading: ManualReading) -> bool:
        return reading in self.switch.options.readings

    def send(self, line: str) -> Reply:
        with self.switch.lab.turn():
            if self.closed:
                return Reply("", "", closed=True)
            self.switch.record(
                "line", session=self.session, prompt=self.prompt, line=_SECRET.sub(r"\1 ***", line)
            )
            faults = self.switch.faults.count_line(line)
            text = self._play(line, faults)
            text += "\n" if text and not text.endswith("\n") else ""
            return Reply(
                text, "" if self.closed else self.prompt, self._question is not None, self.closed, faults
            )

    def ask(self, question: str, yes: Answer, no: Answer = lambda: None, **more: Answer) -> None:
        """The next line, whatever it is, answers this."""
        self._question = _Question(question, {"y": yes, "n": no, **more})

    def ask_for_text(self, question: str, then: Answer) -> None:
        self._question = _Question(question, {"": then})

    def close(self) -> None:
        with self.switch.lab.turn():
            if not self.closed:
                self.closed, self._question = True, None
                del self.switch.terminals[self.vty]
                self.switch.record("logout", session=self.session)
                self.switch.store.logged_out(self)
                self.on_close()

    def next_words(self, line: str) -> list[str]:
        return self._grammar(self.view).next_words(line)

    def new_edit(self, config: Config, view: View = SYSTEM) -> Editor:
        return Editor(self.switch.model, self.switch.options.readings, config, view)

    def execute(self, line: str, view: View) -> str | None:
        """Run a line as if typed in this view."""
        self.line = line
        command, narrow = split_filters(line)
        match, view = self._match(command, view)
        if match.meaning.level > self.level:
            raise Refused(_NO_PERMISSION)
        try:
            if match.meaning.kind == "action":
                output: str | None = match.meaning.run(self, **match.arguments)
                return narrow(output or "")
            if match.meaning.question:
                self.ask(match.meaning.question, lambda: self._edit(match, view, line))
                return None
            return self._edit(match, view, line)
        except WrongParameter as wrong:
            raise SyntaxRefused("Wrong parameter", match.columns.get(wrong.argument, 0)) from None

    def _play(self, line: str, faults: Mapping[str, Fault]) -> str:
        if "drop-before" in faults:
            self.close()
        if self.closed or ("hang" in faults and faults["hang"].seconds is None):
            return ""
        indent = len(self.prompt)
        try:
            if "refuse" in faults:
                self._question = None
                raise SyntaxRefused("Unrecognized command", 0)
            if "question" in faults:
                asked = self._question
                self.ask(_UNEXPECTED, lambda: self._take(line, asked))
                return ""
            return self._take(line, self._question) or ""
        except SyntaxRefused as refusal:
            return f"{' ' * (indent + refusal.column)}^\nError: {refusal}"
        except ConflictError as conflict:
            return f"{conflict.line}\nError: {conflict}"
        except Refused as refusal:
            return f"Error: {refusal}"
        finally:
            if "drop-after" in faults:
                self.close()

    def _take(self, line: str, question: _Question | None) -> str | None:
        if question:
            word = line.strip().lower()
            answer = question.answers.get({"yes": "y", "no": "n"}.get(word, word)) or question.answers.get("")
            self._question = None if answer else question._replace(text=_CHOOSE)
            return answer() if answer else None
        if not self.view.exists(self.config):
            self.view = SYSTEM
        if len(line) > MAX_LINE or "?" in line or not line.isprintable():
            raise SyntaxRefused("Unrecognized command", 0)
        if line.strip() == "#" and self.view != USER:
            self.view = SYSTEM
        return self.execute(line, self.view) if line.strip()[:1] not in ("", "#") else None

    def _grammar(self, view: View) -> Grammar[Command]:
        return grammars(ALL_COMMANDS, self.switch.model.dialect, self.switch.tags)[view.kind]

    def _match(self, line: str, view: View) -> tuple[ParsedLine[Command], View]:
        """The command, from this view or else from a parent. `undo` and ambiguous lines never fall back."""
        refusals = []
        while isinstance(match := self.switch.lab.match(self._grammar(view), line), SyntaxRefused):
            refusals.append(match)
            stays = "undo".startswith(line.split()[0].lower()) or str(match).startswith("Ambiguous")
            if view in (USER, SYSTEM) or stays or not self.falls_back:
                raise max(refusals, key=lambda refusal: refusal.column).with_traceback(None)
            view = view.parent
        return match, view

    def _edit(self, match: ParsedLine[Command], view: View, line: str) -> str:
        self.switch.check_ready()
        self.switch.store.note_activity(self)
        before = self.config
        edit = self.new_edit(before, view)
        edit.apply(match)
        self.view = edit.view
        changed = edit.config != before
        if changed or self.candidate:
            self.candidate = self.candidate or Candidate(before)
            self.candidate.config = edit.config
            self.candidate.steps.append(PendingLine(view, match, line.strip(), changed))
            self.candidate.pfc_released |= edit.pfc_released
        if self.immediate and self.candidate:
            self.execute("commit", SYSTEM)
        return self._report_members(edit, line)

    def _report_members(self, edit: Editor, line: str) -> str:
        lines = []
        for member, refusal in edit.outcomes.items():
            if self.reads(ManualReading.GROUP_ECHO):
                lines.append(self.prompt_in(View("port", member)) + line.strip())
            if isinstance(refusal, WrongParameter):
                raise refusal
            if refusal:
                lines.append(f"Error: {refusal} ({member})")
        return "\n".join(lines)
