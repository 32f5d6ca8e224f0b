"""Running the PRBS link tests over SSH, round by round."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Verdict
from fabric.servers.nic.scripts import LINK_WAIT_S
from fabric.servers.nic.sudo import Root, Sleep, complaint
from fabric.servers.prbs.plan import DEFAULT_DURATION_S, GAP_S, LinkPlan, LinkTest, NpuPort
from fabric.servers.prbs.results import FAILED, LinkResult, judge_results, results_of
from fabric.servers.prbs.saved import save_output, start_folder
from fabric.site.model import Server, Site
from fabric.transport.failures import finding_at
from fabric.transport.fleet import Fleet
from fabric.transport.shell import Completed, Shell, shell
from fabric.vrp.terminal_text import clean

OPEN_MPI = "4.1.5"


class NotReadyError(FabriccError):
    code = "link-test-precondition"


class NpuChip(NamedTuple):
    board: int  # what `npu-smi` calls the NPU
    logical: int


Chips = Mapping[str, Mapping[int, NpuChip]]  # by server and physical id


def require_open_mpi(output: str) -> None:
    """From `mpirun --version`."""
    version = re.search(r"\((?:Open MPI|OpenRTE)\) +(\S+)", output)
    if not version or version[1] != OPEN_MPI:
        found = (
            f"`mpirun` is Open MPI {version[1]}"
            if version
            else "the login shell finds no `mpirun` of Open MPI"
        )
        help = f"install Open MPI {OPEN_MPI}, and put it first on the PATH of the login profile"
        raise NotReadyError(f"{found}, and the test supports only {OPEN_MPI}", help)


def read_chips(output: str) -> dict[int, NpuChip]:
    """From `npu-smi info -m`, by physical id. Boards with one chip print none, since it is the board's."""
    if "Chip Logic ID" not in output:
        raise UnknownError("`npu-smi info -m` lists no NPU", "check the Ascend driver")
    physical = r"[ \t]+([0-9]{1,4})" if "Phy-ID" in output else "()"
    rows = re.findall(
        rf"^[ \t]*([0-9]{{1,4}})[ \t]+[0-9]+[ \t]+([0-9]{{1,4}}){physical}[ \t]+\S", output, re.M
    )
    return {int(own or board): NpuChip(int(board), int(logical)) for board, logical, own in rows}


def require_idle(output: str, chips: Iterable[NpuChip]) -> None:
    """From `npu-smi info`. Every NPU must be called idle, since the test interrupts the whole server."""
    busy = re.findall(r"^\| *([0-9]+) +[0-9]+ *\| *([0-9]+) *\| *([^|]*?) *\|", output, re.M)
    if busy:
        board, process, name = busy[0]
        message = f"NPU {board} is in use by `{name}` (process {process}), which the test would interrupt"
        raise NotReadyError(message, "stop the job, or leave the server out with `--limit`")
    idle = {int(board) for board in re.findall(r"No running processes found in NPU ([0-9]{1,4})", output)}
    if not idle or {chip.board for chip in chips} - idle:
        raise UnknownError(
            "`npu-smi info` does not show that every NPU is idle", "run it on the server to see why"
        )


def check_servers(fleet: Fleet, site: Site, plan: LinkPlan) -> Chips:
    """Read-only. Raises unless every server has the right Open MPI, idle NPUs, and its ports up."""
    cabled: dict[str, set[int]] = defaultdict(set)
    for test in plan.tests:
        cabled[test.sender.host].add(test.sender.number)

    def check(server: Server) -> Mapping[int, NpuChip]:
        with shell(fleet, server) as connection:
            require_open_mpi(_as_logged_in(connection, "mpirun --version").stdout)
            chips = read_chips(_as_logged_in(connection, "npu-smi info -m").stdout)
            require_idle(_as_logged_in(connection, "npu-smi info").stdout, chips.values())
            root = Root(connection)
            for number in sorted(cabled[server.name]):
                _require_up(root, number, chips)
            return chips

    results = fleet.run([site.servers[host] for host in cabled], check)
    if problems := _failures(results):
        known = any(problem.severity == "error" for problem in problems)
        raise (FabriccError if known else UnknownError).of(problems)
    return {host: chips for host, chips in results.items() if not isinstance(chips, FabriccError)}


def _require_up(root: Root, number: int, chips: Mapping[int, NpuChip]) -> None:
    if number not in chips:
        raise NotReadyError(f"the cabling names npu{number}, which the server lacks", "correct the cabling")
    state = root.link_state(_link_read(number))
    if state is None:
        raise UnknownError(f"`{_link_read(number)}` gives no link state", "run it on the server to see why")
    if state != "UP":
        help = "check its cable; after another test, wait 15 s"
        raise NotReadyError(f"the port of npu{number} is down", help)


@dataclass
class LinkRun:
    """A server that turns busy, is lost or is left with a port down sits the later rounds out."""

    fleet: Fleet
    site: Site
    plan: LinkPlan
    chips: Chips
    save: Path | None = None
    sleep: Sleep = time.sleep
    results: list[LinkResult] = field(default_factory=list)
    _problems: list[Finding] = field(default_factory=list)
    _out: set[str] = field(default_factory=set)

    def run(self, on_round: Callable[[], None] | None = None) -> Verdict:
        if self.save:
            start_folder(self.save, self.plan)
        for planned in self.plan.rounds:
            self._on_each(self._able(planned), self._require_idle)
            if tests := self._able(planned):
                self._measure(tests)
                self.sleep(GAP_S)
                self._on_each(tests, self._require_return)
            if on_round:
                on_round()
        tested = {result.test for result in self.results}
        untested = [test for test in self.plan.tests if test not in tested]
        if places := tuple(npu.place for test in untested for npu in test):
            message = "these links were not tested, since a server at one end had dropped out"
            help = "mend it, then test them with `--limit`"
            self._problems.append(Finding("sample-incomplete", "unknown", message, help, places))
        return judge_results(self.results, len(untested)) + Verdict.of([*self._problems, *self.plan.skipped])

    def _able(self, tests: Iterable[LinkTest]) -> list[LinkTest]:
        return [test for test in tests if self._out.isdisjoint(test.hosts)]

    def _on_each(self, tests: Sequence[LinkTest], check: Callable[[Shell, NpuPort], None]) -> None:
        npus = {npu.host: npu for test in tests for npu in test}

        def task(server: Server) -> None:
            with shell(self.fleet, server) as connection:
                check(connection, npus[server.name])

        problems = _failures(self.fleet.run([self.site.servers[host] for host in npus], task))
        self._problems += problems
        self._out |= {problem.where[0].host for problem in problems}

    def _require_idle(self, connection: Shell, npu: NpuPort) -> None:
        require_idle(_as_logged_in(connection, "npu-smi info").stdout, self.chips[npu.host].values())

    def _require_return(self, connection: Shell, npu: NpuPort) -> None:
        if not Root(connection).await_link(_link_read(npu.number), self.sleep):
            message = f"the port was not up again {GAP_S + LINK_WAIT_S} s after its test"
            help = "make sure that the stream is off and the port is up before any job starts"
            raise FabriccError.of([Finding("link-degraded", "error", message, help, (npu.place,))])

    def _measure(self, tests: Sequence[LinkTest]) -> None:
        by_sender = {test.sender.host: test for test in tests}
        logical = {npu: self.chips[npu.host][npu.number].logical for test in tests for npu in test}
        patience = (self.plan.duration_s or DEFAULT_DURATION_S) + self.fleet.options.patience

        def task(server: Server) -> Completed:
            with shell(self.fleet, server) as connection:
                return _as_logged_in(connection, self.plan.command(by_sender[server.name], logical), patience)

        for host, outcome in self.fleet.run([self.site.servers[host] for host in by_sender], task).items():
            test = by_sender[host]
            if isinstance(outcome, FabriccError):
                self._out |= set(test.hosts)  # the stream may still be running
                output = f"{outcome}\n"
            else:
                output = outcome.stdout + (f"\n{FAILED}{complaint(outcome)}\n" if outcome.status else "")
            self.results += results_of(test, output)
            if self.save:
                save_output(self.save, test, self.plan.command(test, logical), output)


def _as_logged_in(connection: Shell, command: str, timeout: float | None = None) -> Completed:
    """Open MPI and the Ascend tools get their environment from the login profile."""
    result = connection.run(f"bash -lc {quote(command)}", timeout=timeout)
    return result._replace(stdout=clean(result.stdout))


def _link_read(number: int) -> str:
    return f"hccn_tool -i {number} -link -g"


def _failures(results: Mapping[str, object]) -> list[Finding]:
    return [finding_at(host, result) for host, result in results.items() if isinstance(result, FabriccError)]
