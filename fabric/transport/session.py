"""One login on a CloudEngine: a line goes out, and a typed reply comes back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from netmiko.channel import SSHChannel
from netmiko.huawei.huawei import HuaweiVrpv8SSH

from fabric.transport.dialer import BROKEN, Connection, Dialer
from fabric.transport.failures import (
    AccessError,
    ConnectionLostError,
    OutOfStepError,
    QuestionError,
    RefusedError,
)
from fabric.transport.reader import Reader
from fabric.transport.replies import Prompt, Reply, is_choice, question_in
from fabric.vrp.redaction import redact

Answers = Mapping[str, str]  # a pattern that finds a question, and its answer
LOGIN_PASSWORD = "<login password>"  # as an answer, stands for the real one
PRIVILEGE_HELP = "use an account of privilege level 3"

_FACTORY_NAME = "HUAWEI"
_MAX_LINE = 3100
_MAX_QUESTIONS = 8
_PASSWORD_CHANGE = r"password needs to be changed|change now\?|change the password\?"


def _require_one_line(line: str) -> None:
    if not line.strip() or not line.isprintable() or "?" in line or len(line) > _MAX_LINE:
        raise RefusedError(
            f"{line[:80]!r} was not sent: a line must be printable, hold no `?` and be 1 to "
            f"{_MAX_LINE} characters long"
        )


def _trimmed(output: str) -> str:
    return output.strip("\n") + "\n" if output and not output.isspace() else ""


class Session(HuaweiVrpv8SSH):
    """netmiko's driver with its polling, its blind answers and its fixed prompt replaced. Use `send`."""

    def __init__(self, name: str, sysname: str, connection: Connection, dialer: Dialer) -> None:
        self.name = name
        self.account = connection.endpoint.username
        self.options = dialer.options
        self.privileged = True  # False if the account is below level 3
        self.notices: list[str] = []  # what the switch warned of while it accepted a line
        self.answered: list[str] = []  # the questions that were answered for the last line
        self._names = {sysname, _FACTORY_NAME}
        self._connection = connection
        self._dialer = dialer
        self._settings: set[str] = set()
        # netmiko is not given the password, so none of its logs can hold it.
        super().__init__(host=connection.endpoint.address, device_type="huawei_vrpv8", auto_connect=False)
        try:
            self._open()
        except BaseException as error:
            self.disconnect()
            if isinstance(error, BROKEN):
                raise dialer.explain(error) from None
            raise

    @property
    def prompt(self) -> Prompt:
        return self._reader.prompt

    def send(self, line: str, answers: Answers | None = None, timeout: float | None = None) -> Reply:
        """Type one line, and wait out a busy system. An `Error:` is in the reply, and is not raised."""
        _require_one_line(line)
        for _ in self._dialer.polls(self.options.patience, growth=2, longest=5):
            reply = self._exchange(line, answers or {}, timeout or self.options.timeout)
            if not reply.busy:
                break
        return reply

    def run(self, line: str, answers: Answers | None = None, timeout: float | None = None) -> Reply:
        """As `send`, but an `Error:` raises RefusedError."""
        where = f" in the view {self.prompt.view}" if self.prompt.view else ""
        reply = self.send(line, answers, timeout)
        if errors := reply.errors:
            reason = " ".join(dict.fromkeys(errors))
            unprivileged = "permission" in reason or not self.privileged
            message = self._hide(f"`{line}` was refused{where}: {reason}")
            raise RefusedError(message, PRIVILEGE_HELP * unprivileged)
        return reply

    def display(self, command: str) -> str:
        """A command's output; if it is refused, the error as the switch printed it."""
        reply = self.send(command)
        # A log line can land inside a line of output, so what was read among them is read again.
        if self._reader.saw_logs and self._set_terminal("undo terminal monitor"):
            reply = self.send(command)
        return reply.output

    def displays(self, commands: Sequence[str]) -> Iterator[str]:
        """As `display` for each, in one round trip. After OutOfStepError, no output may be used.

        Only in the user view and without the pager, so that a line which arrives in part can change nothing.
        """
        if (
            len(commands) < 2
            or self._dialer.line_by_line
            or self.prompt.view is not None
            or not self.privileged
        ):
            yield from map(self.display, commands)
            return
        for line in commands:
            _require_one_line(line)
        line, outputs = commands[0], self._reader.read_ahead(commands, self.options.timeout)
        try:
            self._shell.sendall("".join(f"{each}\n" for each in commands).encode())
            for line in commands:
                self._record(f"{self.prompt.text}{line}\n")
                self._record(output := next(outputs))
                if Reply(output, self.prompt).busy:
                    raise OutOfStepError
                yield _trimmed(output)
            next(outputs, None)  # raises if more has arrived than was asked for
        except BROKEN as error:
            raise self._lost(error, line, self.options.timeout) from None
        except OutOfStepError:
            self._dialer.line_by_line = True
            self.disconnect()  # a question or half a line may be open
            self._record("-- the replies were out of step, so from here each line waits for its prompt --\n")
            raise

    def _set_terminal(self, line: str) -> bool:
        """Try, once and in the user view, a setting that lasts for this login. True if it took now."""
        if line in self._settings or self.prompt.view is not None:
            return False
        self._settings.add(line)
        return not self.send(line).errors

    def await_close(self, timeout: float) -> None:
        with suppress(*BROKEN):
            self._reader.read("no echo will come", timeout, lambda _: False)
        self.disconnect()

    def _exchange(self, line: str, answers: Answers, timeout: float) -> Reply:
        self._record(f"{self.prompt.text}{line}\n")
        try:
            self._shell.sendall(f"{line}\n".encode())
            output, declined = self._converse(line, answers, timeout)
        except BROKEN as error:
            raise self._lost(error, line, timeout) from None
        if declined:
            raise QuestionError(
                self._hide(f'`{line}` raised an unexpected question, which was declined: "{declined}"'),
                "run the command by hand to see what the switch wants",
            )
        return Reply(_trimmed(output), self.prompt)

    def _lost(self, error: Exception, line: str, timeout: float) -> ConnectionLostError:
        self.disconnect()
        silent = isinstance(error, TimeoutError)
        cause = f"no reply within {timeout:g} s to" if silent else "the connection was lost after"
        self._record(f"{self._reader.heard}\n-- {cause} this line --\n")
        return ConnectionLostError(
            self._hide(f"{cause} `{line}`"), "raise `--timeout` if the switch is only slow" * silent
        )

    def _converse(self, echo: str, answers: Answers, timeout: float) -> tuple[str, str | None]:
        """Read to the next prompt. Returns the output, and the first question that was declined."""
        unused, output, declined = dict(answers), "", None
        self.answered = []

        def listed(question: str) -> str | None:
            return next((each for each in unused if re.search(each, question, re.IGNORECASE)), None)

        for _ in range(_MAX_QUESTIONS):
            ending = self._reader.read(echo, timeout, lambda question: bool(listed(question)))
            self._record(ending.output)
            output += ending.output
            if ending.prompt:
                return output, declined
            question, echo = question_in(ending.output), ""
            pattern = listed(question)
            answer = None if pattern is None else unused.pop(pattern)
            if answer == LOGIN_PASSWORD:
                answer = self._connection.endpoint.password
            if answer is None:
                declined, unused = declined or question, {}
                self._shell.sendall(b"N\n" if is_choice(question) else b"\x03")
            else:
                self._shell.sendall(f"{answer}\n".encode())
                self.answered.append(question)
        raise EOFError

    def _hide(self, text: str) -> str:
        password = self._connection.endpoint.password
        return redact(text.replace(password, "******") if password else text)

    def _record(self, text: str) -> None:
        if self.options.transcript and text:
            self.options.transcript(self.name, self._hide(text))

    # What follows replaces netmiko's own steps.

    def establish_connection(self, width: int = 511, height: int = 1000) -> None:
        with self._connection.deadline(self.options.timeout):
            self._shell = self.remote_conn = self._connection.transport.open_session()
            self._shell.get_pty("vt100", width, height)
            self._shell.invoke_shell()
        self.channel = SSHChannel(self._shell, self.encoding)
        self._reader = Reader(self._shell, self._names)
        self.special_login_handler()

    def special_login_handler(self, delay_factor: float = 1.0) -> None:
        try:
            _, declined = self._converse("", {_PASSWORD_CHANGE: "N"}, self.options.timeout)
        except BROKEN:
            if self.answered or re.search(r"(old|new) password", self._reader.heard, re.IGNORECASE):
                raise AccessError(
                    "the switch demands a password change before it lets this account in",
                    "log in once by hand and change it, "
                    "or configure `local-user password-force-change disable`",
                ) from None
            raise
        if declined:
            self._record(f"-- declined at login: {declined} --\n")

    def _try_session_preparation(self, force_data: bool = True) -> None:
        self.base_prompt = self.prompt.name
        self.privileged = self._set_terminal("screen-length 0 temporary")

    def check_config_mode(self, *_: Any, **__: Any) -> bool:
        return self.prompt.view is not None

    def is_alive(self) -> bool:
        return self._connection.transport.is_active() and not (self._shell.closed or self._shell.eof_received)

    def cleanup(self, command: str = "quit") -> None:
        """Nothing is typed: hanging up drops the candidate, where leaving would ask to commit it."""

    def paramiko_cleanup(self) -> None:
        self._connection.close()
