"""Commands that need root on a server, through `sudo` unless the login is root already."""

import os
from collections.abc import Callable
from shlex import quote

from fabric.servers.nic.readback import read_port
from fabric.servers.nic.recipes import ASCEND_TOOLS
from fabric.servers.nic.scripts import LINK_WAIT_S
from fabric.servers.nic.settings import Nic, Value
from fabric.transport.failures import AccessError
from fabric.transport.shell import Completed, Shell
from fabric.vrp.terminal_text import clean

Sleep = Callable[[float], None]

SUDO_PASSWORD = "FABRICC_SUDO_PASSWORD"


class Root:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._sudo, self._input = "", ""
        if shell.run("id -u").stdout.split()[-1:] == ["0"]:
            return
        self._sudo = "sudo -n "
        probe = self.run("true")
        # The login's own password is never offered: it may be the switches'.
        if probe.status and (password := os.environ.get(SUDO_PASSWORD)):
            self._sudo, self._input = "sudo -S -p '' ", password + "\n"
            probe = self.run("true")
        if probe.status:
            help = f"log in as root, allow `sudo` without a password, or set {SUDO_PASSWORD}"
            raise AccessError(f"`sudo` does not work for this login: {complaint(probe)}", help)

    def run(self, command: str) -> Completed:
        if command.startswith("hccn_tool "):  # it is not on the PATH that sudo gives
            command = f"{ASCEND_TOOLS}/{command}"
        return self._shell.run(f"{self._sudo}sh -c {quote(command)}", self._input)

    def link_state(self, command: str) -> Value | None:
        return read_port(command, self.run(command).stdout).get(Nic.LINK)

    def await_link(self, command: str, sleep: Sleep) -> bool:
        for _ in range(LINK_WAIT_S):
            if self.link_state(command) == "UP":
                return True
            sleep(1)
        return False


def complaint(result: Completed) -> str:
    """The last thing that a failed command said."""
    lines = clean(result.stderr.strip() or result.stdout.strip()).splitlines()
    return lines[-1][:200] if lines else f"exit status {result.status}, and no output"
