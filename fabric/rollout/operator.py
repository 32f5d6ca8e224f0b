"""What a run is told, and how it talks to whoever started it."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from fabric.errors import InputError
from fabric.rollout.hooks import Hook

if TYPE_CHECKING:
    from fabric.rollout.proposal import Proposal

ALLOWANCES = ("loss", "shutdown", "reboot", "outage")
_DAY_S = 86400


@dataclass(frozen=True)
class Settings:
    allow: frozenset[str] = frozenset()
    dry_run: bool = False
    keep_on_failure: bool = False  # a failure then undoes only the switch on which it happened
    reboot_timeout: float = 900.0
    interval: float | None = None  # seconds between two samples of the counters, after every wave
    state: Path | None = None  # the journal's folder, in place of the inventory's
    message: str | None = None  # a ticket or a reason, for the journal
    hooks: Mapping[str, Hook] = field(default_factory=dict)  # by their flags
    force: bool = False  # undrain a switch that is not back

    def __post_init__(self) -> None:
        if not all(0 < seconds <= _DAY_S for seconds in (self.reboot_timeout, self.interval or 1)):
            raise InputError(f"`--reboot-timeout` and `--interval` take seconds, above 0 and up to {_DAY_S}")


def parse_allowances(text: str | Iterable[str] | None) -> frozenset[str]:
    words = text.split(",") if isinstance(text, str) else text or ()
    named = {word.strip().lower() for word in words} - {""}
    if unknown := named - {*ALLOWANCES, "all"}:
        raise InputError(
            f"`--allow {min(unknown)}` is not known", f"give any of {', '.join(ALLOWANCES)}, or all"
        )
    return frozenset(ALLOWANCES if "all" in named else named)


class Operator:
    """By itself it shows nothing and agrees to all that the allowances cover."""

    def __init__(self) -> None:
        self.interrupt = threading.Event()  # set it to stop the run at the next safe point

    def preview(self, proposal: "Proposal") -> None:
        """Called before anything is refused or sent."""

    def confirm(self, proposal: "Proposal") -> None:
        """Raise to decline."""

    @contextmanager
    def working(self, title: str, switches: int) -> Iterator[None]:
        """Surrounds each step that is taken on many switches."""
        yield

    def switch_done(self, host: str) -> None:
        """Called from any thread, as is `status`."""

    def status(self, text: str) -> None:
        """What the run is doing or waiting for."""
