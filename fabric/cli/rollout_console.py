"""What the commands that change switches share: their options, the preview, Ctrl-C, and the final report."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, NoReturn, Self, TypedDict

import typer
from typer import Option

from fabric.cli import output
from fabric.cli.conventions import group
from fabric.cli.main import INTERRUPTED
from fabric.rendering import render
from fabric.rollout.operator import Operator, Settings

if TYPE_CHECKING:
    from fabric.rollout.proposal import Proposal
    from fabric.rollout.result import Result

REBOOT_TIMEOUT_S = Settings.reboot_timeout

DryRun = Annotated[
    bool, Option("--dry-run", help="Show the change and send nothing. Exits 1 if there is one.")
]
Keep = Annotated[
    bool,
    Option(
        "--keep-on-failure", help="After a failure, undo only the failed switch, and save those that passed."
    ),
]
Message = Annotated[
    str | None, Option("--message", "-m", metavar="TEXT", help="A ticket or a reason, to keep on record.")
]
BeforeWave = Annotated[
    str | None,
    Option("--before-wave", metavar="CMD", help="Run this first, with the wave's switches as arguments."),
]
AfterWave = Annotated[
    str | None, Option("--after-wave", metavar="CMD", help="Run this once the wave's switches are back.")
]
RebootTimeout = Annotated[
    float,
    Option("--reboot-timeout", min=0.01, metavar="S", help="Seconds to wait for a reboot, and for links."),
]


class Waves(TypedDict):
    before_wave: str | None
    after_wave: str | None
    message: str | None


def _waves(before_wave: BeforeWave = None, after_wave: AfterWave = None, message: Message = None) -> Waves:
    return Waves(before_wave=before_wave, after_wave=after_wave, message=message)


WAVES = group(_waves)


class RolloutConsole(Operator):
    """Use it in a `with` block: once the run has begun, Ctrl-C stops it at a safe point."""

    def __init__(self, yes: bool, preview_on_stderr: bool = False) -> None:
        super().__init__()
        self._yes = yes
        self._stderr = preview_on_stderr
        self._advance: Callable[..., None] = lambda *_: None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def preview(self, proposal: "Proposal") -> None:
        from fabric.rollout.preview import preview_text

        (output.note if self._stderr else output.emit)(preview_text(proposal))
        if proposal.has_work:
            output.show_findings(proposal.notes)

    def confirm(self, proposal: "Proposal") -> None:
        from fabric.words import counted

        switches = counted(sum(len(wave.hosts) for wave in proposal.waves), "switch")
        output.confirm(proposal.question or f"Change {switches}?", self._yes)
        if threading.current_thread() is threading.main_thread():
            hang_up = [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # not under nohup
            for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
                self._cleanup.callback(signal.signal, number, signal.signal(number, self._stop))

    def _stop(self, number: int, _frame: object) -> None:
        self.interrupt.set()
        if number != signal.SIGHUP:  # a lost terminal may send it twice
            signal.signal(number, signal.SIG_DFL)  # the journal is safe against a kill
        output.note("Stopping at the next safe point. Press Ctrl-C again to stop at once.")

    @contextmanager
    def working(self, title: str, switches: int) -> Iterator[None]:
        with output.progress(title, switches) as self._advance:
            yield

    def switch_done(self, host: str) -> None:
        self._advance()

    def status(self, text: str) -> None:
        self._advance(text, 0)


def console_for(yes: bool, reporting: output.Reporting) -> RolloutConsole:
    """The preview leaves stdout to a report that a program reads."""
    format, path, _ = reporting
    if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
        raise typer.BadParameter(f"cannot write a report to `{path}`", param_hint="--output")
    return RolloutConsole(yes, preview_on_stderr=not path and format != "text")


def finish(result: "Result", reporting: output.Reporting) -> NoReturn:
    from fabric.report import terminal
    from fabric.rollout.preview import summary_text

    format, path, fail_on = reporting
    if format != "text" or path:
        output.emit(render(result, format), path)
    if format == "text" or path:
        if result.outcome != "dry-run":
            output.console().print(terminal.styled(result.report), end="")
        output.emit(summary_text(result))
    raise typer.Exit(INTERRUPTED if result.outcome == "stopped" else result.exit_code_on(fail_on))
