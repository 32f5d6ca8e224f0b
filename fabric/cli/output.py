"""Printing, asking and progress: results on stdout; the rest on stderr, and only on a terminal."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from getpass import getpass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import typer

from fabric.api.answer import Answer
from fabric.cli.streams import changing
from fabric.errors import FabriccError, InputError
from fabric.files import write_text
from fabric.findings import FailOn, Verdict
from fabric.report.document import Report

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_bars: list["Progress"] = []  # those on the screen now
_passwords: dict[str, str] = {}


def console(stderr: bool = False) -> "Console":
    """Markup is off, so that a name such as `[red]` stays text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def emit(text: str, output: Path | None = None) -> bool:
    """Whether it was written. A failure raises, unless the command has begun to change devices."""
    text = text if not text or text.endswith("\n") else text + "\n"
    if not output:
        sys.stdout.write(text)
        return True
    try:
        write_text(output, text)
    except (InputError, BrokenPipeError) as error:
        if not changing.is_set():
            raise
        note(f"The report is lost ({error}). The exit code still tells how the run ended.")
        return False
    return True


def emit_json(document: Mapping[str, Any], output: Path | None = None) -> None:
    emit(json.dumps({"version": 1, **document}, indent=2, ensure_ascii=False), output)


def emit_answer(answer: Answer, format: str, output: Path | None) -> None:
    if format == "json":
        emit_json(answer.document, output)
    else:
        emit(answer.text, output)


def note(text: str) -> None:
    from fabric.report.wording import harmless

    print(harmless(text), file=sys.stderr)


class Reporting(NamedTuple):
    """How the user wants a report: `--format`, `-o` and `--fail-on`."""

    format: str = "text"
    path: Path | None = None
    fail_on: FailOn = ()

    def finish(self, report: Report) -> NoReturn:
        """Show the report, and exit with its verdict."""
        from fabric.report import formats, terminal

        if self.format == "text" and not self.path:
            console().print(terminal.styled(report), end="")
        elif not emit(formats.render(report, self.format), self.path):
            console(stderr=True).print(terminal.styled(report), end="")
        elif self.path and sys.stderr.isatty():
            console(stderr=True).print(terminal.verdict_line(report).append(f", written to {self.path}"))
        raise typer.Exit(report.verdict.exit_code_on(self.fail_on))


def show_findings(verdict: Verdict) -> None:
    """Findings that accompany another result."""
    from fabric.report import terminal

    console(stderr=True).print(terminal.findings(verdict.findings), end="")


def show_set_aside(verdict: Verdict) -> None:
    for _, reason, where in verdict.not_evaluated:
        note(f"note: {reason} ({where[0]}{f' and {len(where) - 1} more' if where[1:] else ''})")


def show_error(error: FabriccError, arguments: Sequence[str]) -> None:
    """For people on stderr; a script that asked for JSON gets its document too."""
    from fabric.report import json_report

    verdict = Verdict.of(error.findings)
    show_findings(verdict)
    if "--format=json" in arguments or ("--format", "json") in pairwise(arguments):
        with suppress(InputError):  # stdout may be as full as the file that failed
            emit_json(json_report.document(verdict))


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees. From then on, no failed write stops the command or alters its exit."""
    if not yes and not sys.stdin.isatty():
        raise InputError("there is no terminal to ask for confirmation, so nothing was sent", "pass `--yes`")
    if not yes and not typer.confirm(question, err=True):
        raise FabriccError("not confirmed, so nothing was sent")
    changing.set()


def password(question: str) -> str:
    """Ask once in a command, however many times it connects. A progress bar would overwrite the question."""
    if question not in _passwords:
        for bar in _bars:
            bar.stop()
        try:
            _passwords[question] = getpass(f"{question}: ")
        except EOFError:
            return ""
        finally:
            for bar in _bars:
                bar.start()
    return _passwords[question]


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """A progress bar. Yields `advance(status=None, steps=1)`, which any thread may call."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(
        *columns, console=console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(title, total=total, status="")

        def advance(status: str | None = None, steps: int = 1) -> None:
            bar.update(task, advance=steps)
            if status is not None:
                bar.update(task, status=status)

        _bars.append(bar)
        try:
            yield advance
        finally:
            _bars.remove(bar)
