"""One emulated switch: its ports, its logins, and booting."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from fabric.lab.access import Device
from fabric.lab.commands.breakout import splits_of
from fabric.lab.config import Config
from fabric.lab.errors import Refused
from fabric.lab.history import LinkHistory
from fabric.lab.loading import first_configuration
from fabric.lab.models import find_model
from fabric.lab.ports import physical
from fabric.lab.printing import blocks_of, text_of
from fabric.lab.spec import End, ManualReading, SwitchSpec
from fabric.lab.store import Store
from fabric.lab.terminal import Terminal
from fabric.lab.traffic import Meter

if TYPE_CHECKING:
    from fabric.lab.network import Lab

FIRST_UPTIME_S = 9 * 86400 + 3 * 3600
REBOOT_S = 4.0
SLOW_REBOOT_S = 60.0
BUSY_AFTER_BOOT_S = 1.0
_OPTIONAL_FEATURES = frozenset({"abort-trial", "persist", "trial-status", "rollback", "exclusive"})


class Switch(Device):
    def __init__(self, lab: Lab, spec: SwitchSpec, plugged: Iterable[str]) -> None:
        super().__init__(spec.name, lab.timeline)
        self.lab = lab
        self.spec = spec
        self.options = lab.options
        self.model = find_model(spec.model, spec.dialect)
        self.cabled = frozenset(plugged)  # lanes too, while their port is still whole
        config, self._release = first_configuration(spec, self.model, self.cabled)
        self.plugged = self.cabled.intersection(config.interfaces)
        self.booted_at = self.timeline.now() - FIRST_UPTIME_S
        self.store = Store(self, config)
        self.low_latency_booted = config.low_latency is not None
        self.terminals: dict[int, Terminal] = {}  # by VTY line
        self.meters: dict[str, Meter] = {}
        self.history = LinkHistory()
        self.turned_off: set[str] = set()  # ports that lost PFC to repeated deadlocks
        self._ready_at = self.booted_at
        self._stuck = False
        self._printed: tuple[Config, str] | None = None

    @property
    def running(self) -> Config:
        return self.store.running

    @property
    def release(self) -> str:
        old = self.faults.holds("no-abort-trial") and not self.model.dialect.v300
        return "V200R005C00SPC800" if old else self._release

    @property
    def tags(self) -> frozenset[str]:
        """What decides which commands exist."""
        missing = {fault.removeprefix("no-") for fault in self.faults.missing_features()}
        if "abort-trial" in missing:
            missing.add("persist")
        return self._all_tags - missing if missing else self._all_tags

    @cached_property
    def _all_tags(self) -> frozenset[str]:
        dialect, readings = self.model.dialect, self.options.readings
        tags = set(dialect.tags | _OPTIONAL_FEATURES)
        if dialect.v300 or ManualReading.NO_V200_COUNTERS not in readings:
            tags.add("counters")
            tags |= {"pfc-counters"} if "pfc" in tags else set()
            tags |= set() if "A" in tags else {"ingress-by-port"}
        if dialect.v300:
            tags.add("maintenance")
        else:
            in_system = ManualReading.INTERVAL_IN_SYSTEM_VIEW in readings
            tags.add("interval-in-system-view" if in_system else "interval-in-profile-view")
        return frozenset(tags)

    def text(self, config: Config) -> str:
        if not self._printed or self._printed[0] is not config:  # a configuration is replaced, never edited
            self._printed = config, text_of(blocks_of(config, self.model.dialect, self.options.readings))
        return self._printed[1]

    def configuration(self) -> str:
        """The running configuration, without the time stamps of the `display` command."""
        with self.lab.turn():
            return f"!Software Version {self.release}\n{self.text(self.running)}"

    def saved_configuration(self) -> str:
        with self.lab.turn():
            return f"!Software Version {self.release}\n{self.text(self.store.saved)}"

    def terminal(self, user: str = "lab") -> Terminal:
        """Log in, without a password."""
        with self.lab.turn():
            free = [vty for vty in range(self.spec.vty_lines) if vty not in self.terminals]
            if not self.up:
                raise Refused(f"{self.name} is rebooting")
            if not free or self.faults.holds("vty-full"):
                raise Refused(f"all VTY lines of {self.name} are in use")
            terminal = self.terminals[free[0]] = Terminal(self, user, free[0])
            return terminal

    def type(self, lines: Iterable[str]) -> str:
        """Type as a willing operator: answer yes, sit out reboots, and raise `Refused` at the first error."""
        output = []
        terminal = self.terminal()
        try:
            for line in lines:
                if terminal.closed:
                    terminal = self.terminal()
                reply = terminal.send(line)
                while reply.asks and not reply.failed:
                    output.append(reply.text)
                    reply = terminal.send("y" if "[Y" in reply.prompt else "")
                if reply.failed:
                    raise Refused(f"{self.name} refused `{line}` at {reply.prompt}: {reply.text.strip()}")
                output.append(reply.text)
                if not self.up:
                    self.lab.advance(self._ready_at - self.timeline.now() + 0.001)
        finally:
            terminal.close()
        return "".join(output)

    def check_ready(self) -> None:
        if self.timeline.now() < self._ready_at or self.faults.holds("busy"):
            raise Refused("The system is busy in building configuration. Please wait for a moment...")

    def speed(self, port: str) -> int:
        """In Gb/s."""
        name = physical(port)
        assert name
        if port in self.spec.speeds or not name.lane:
            return self.spec.speeds.get(port, name.gbps)
        split = splits_of(self.running).get(name._replace(lane=0))
        return split.gbps if split else name.gbps // 4

    def is_up(self, port: str) -> bool:
        return port in self.plugged and End(self.name, port) not in self.lab.down

    def meter(self, port: str) -> Meter:
        return self.meters.get(port) or Meter()

    def configuration_changed(self, before: Config) -> None:
        if before.interfaces is not self.running.interfaces:
            self.plugged = self.cabled.intersection(self.running.interfaces)
            self.lab.update_links(self)
        elif before.sections is not self.running.sections:
            self.lab.underlay.update(self.name)

    def reboot(self) -> None:
        with self.lab.turn():
            self.record("reboot", gbps=self.lab.gbps(*(End(self.name, port) for port in self.plugged)))
            self.up, self.store.trial = False, None
            for terminal in list(self.terminals.values()):
                terminal.close()
            self.lab.update_links(self)
            slow = self.faults.take("slow-reboot")
            self._stuck = self.faults.take("failed-reboot") is not None
            self._boot_after((slow.seconds or SLOW_REBOOT_S) if slow else REBOOT_S)

    def recover(self) -> None:
        """Let a switch that failed to boot come back."""
        if self._stuck:
            self._stuck = False
            self._boot_after(0)

    def _boot_after(self, seconds: float) -> None:
        scale = self.options.time_scale
        self._ready_at = self.timeline.now() + (seconds + BUSY_AFTER_BOOT_S) / scale
        if not self._stuck:
            self.timeline.after(seconds / scale, self._boot)

    def _boot(self) -> None:
        self.booted_at = self.timeline.now()
        self.low_latency_booted = self.store.saved.low_latency is not None
        self.turned_off.clear()
        self.history = LinkHistory(dim=self.history.dim)
        self.meters = {port: Meter(meter.rates, running=False) for port, meter in self.meters.items()}
        self.record("boot")
        self.store.change(self.store.saved, "RESTORE")
        self.up = True
        self.lab.underlay.booted(self.name)
        self.lab.update_links(self)
