"""The steps of a migration, forwards and backwards. Each can be repeated, and each change is a run."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from fabric.compiler.hitless import Retiring, costs
from fabric.findings import Finding, NotEvaluated, Place, Verdict
from fabric.journal.history import History, Run
from fabric.report import wording
from fabric.rollout import nic_runs, operations
from fabric.rollout.approval import plan_fingerprint
from fabric.rollout.crew import Crew
from fabric.rollout.migration import idle
from fabric.rollout.operator import Operator
from fabric.rollout.proposal import Proposal
from fabric.rollout.request import Request
from fabric.rollout.result import Result
from fabric.servers.nic import over_ssh
from fabric.servers.nic.over_ssh import NicChange
from fabric.servers.nic.ports import nic_ports
from fabric.servers.nic.scripts import is_settable
from fabric.servers.nic.settings import Nic, TableEntry
from fabric.servers.nic.undo import MARKING, Before
from fabric.site.dialects import QUEUES
from fabric.site.model import Site
from fabric.site.plan import Plan
from fabric.words import named

# Both ways have these five steps.
OPEN, MARK, WAIT, CLOSE, TIDY = range(1, 6)


def parts(history: History, migration: Run, step: int) -> list[Run]:
    return [
        run
        for run in history.runs.values()
        if (run.start.get("part_of"), run.start.get("step")) == (migration.id, step)
    ]


def read_nics(crew: Crew) -> list[NicChange]:
    """None at all if the inventory does not say how to set any."""
    servers = list(crew.site.servers.values())
    if not any(map(is_settable, nic_ports(crew.site, servers).values())):
        return []
    with crew.operator.working("Reading NICs", len(servers)):
        return over_ssh.plan_nics(crew.fleet, crew.site, servers, on_done=crew.operator.switch_done)


def reclasses(change: NicChange) -> bool:
    """Whether lossless traffic changes its class on an Ascend port, which cannot set both maps at once."""
    remapped = {port for port, step in change.steps if Nic.PRIORITY_TC in step.wanted}
    for port, step in change.steps:
        now = change.found.reading(port)
        classes, pfc = now.get(Nic.PRIORITY_TC), now.get(Nic.PFC)
        if port in remapped and isinstance(classes, tuple) and isinstance(pfc, tuple):
            paused = {classes[priority] for priority in pfc}
            if any(isinstance(each, TableEntry) and now.get(each) in paused for each in step.wanted):
                return True
    return False


class Approved(Operator):
    """The user has agreed to the whole route, so a step only shows its progress."""

    def __init__(self, user: Operator, check: Callable[[Proposal], None]) -> None:
        self._user, self._check, self.interrupt = user, check, user.interrupt

    def preview(self, proposal: Proposal) -> None:
        self._check(proposal)

    def working(self, title: str, switches: int) -> AbstractContextManager[None]:  # type: ignore[override]
        return self._user.working(title, switches)

    def switch_done(self, host: str) -> None:
        self._user.switch_done(host)

    def status(self, text: str) -> None:
        self._user.status(text)


@dataclass
class Steps:
    crew: Crew
    run: Run
    idle_for: float
    wait: float
    has_waited: bool  # the run has stopped at the wait before, so the user knows what is theirs to do
    vouched: bool  # the user says that the old jobs have ended
    last_change: Result | None = None  # of the switches

    @property
    def retiring(self) -> Retiring:
        return Retiring(*self.run.start["retiring"])

    def take(self, step: int) -> Verdict:
        if step == WAIT:
            return self._wait()
        back = "undoes" in self.run.start
        # Going back, the old DSCP leaves the queue that it fell into. Step 3 proved that nobody sends it.
        crew = self._crew(self.retiring.queues if step == CLOSE else QUEUES if back else ())
        title = f"step {step} of run {self.run.id}"
        facts = {"part_of": self.run.id, "step": step, "title": title}
        if back:
            results = self._back(crew, step, facts)
        else:
            if step < WAIT:
                crew = replace(
                    crew, site=replace(crew.site, plan=Plan.model_validate(self.run.start["interim"]))
                )
            if step in (MARK, TIDY):
                return _set_nics(crew, facts)
            unfinished = [run for run in parts(crew.history, self.run, step)[-1:] if run.outcome != "done"]
            results = iter([operations.bring(crew, whole(crew.site), next(iter(unfinished), None), **facts)])
        verdict = Verdict()
        for result in results:
            if result.proposal.waves:
                self.last_change = result
            verdict += result.verdict
            if result.outcome != "done":
                break
        return replace(verdict, findings=tuple(each for each in verdict.findings if each.code != "later-run"))

    def note(self, *lines: str) -> None:
        if not self.run.notes or self.run.notes[-1]["lines"] != list(lines):
            self.crew.history.record(self.run.id, "note", lines=list(lines))

    def _crew(self, idle_queues: Collection[int]) -> Crew:
        """Taking idle queues away loses nothing, and needs no allowance. Any other loss still does."""
        crew, allowed = self.crew, self.crew.settings.allow

        def check(proposal: Proposal) -> None:
            if "loss" in costs(proposal.changes, idle_queues):
                proposal.require(allowed)

        settings = replace(crew.settings, allow=allowed | {"loss"})
        return replace(crew, settings=settings, operator=Approved(crew.operator, check))

    def _back(self, crew: Crew, step: int, facts: dict[str, object]) -> Iterator[Result]:
        def done(step: int) -> list[Run]:
            return parts(crew.history, crew.history.runs[self.run.start["undoes"]], step)

        if step in (OPEN, CLOSE):
            for target in reversed(done(CLOSE if step == OPEN else OPEN)):
                yield operations.take_back(crew, target, None, False, **facts)
            return
        first, last = nic_runs.before(done(MARK)), nic_runs.before(done(TIDY))
        if step == MARK:
            first = {host: own.only(MARKING) for host, own in first.items()}
        old = {host: last.get(host, Before()).then(first.get(host, Before())) for host in first | last}
        yield nic_runs.restore(crew, old, Verdict(), **facts)

    def _wait(self) -> Verdict:
        queues, shared = self.retiring
        if shared:
            message = f"the switches keep {named('queue', queues)}, so no counter can prove the old path idle"
            if self.has_waited and self.vouched:
                return Verdict.of(
                    [NotEvaluated(idle.CODE, f"{message}; `--allow loss` took your word for it")]
                )
            help = "once every job has been restarted, go on with `--allow loss`"
            return Verdict.of([Finding(idle.CODE, "error", message, help)])
        if queues and not self.has_waited and (by_hand := _moved_by_hand(self.crew.site)):
            return Verdict.of([by_hand])
        verdict, heading = Verdict(), self.run.notes[-1]["lines"][0]
        for verdict in idle.looks(self.crew, queues, self.idle_for, self.wait) if queues else ():
            self.note(heading, *(f"{each.message}: {_hosts(each)}" for each in verdict.findings))
        return verdict


def whole(site: Site) -> Request:
    return Request(
        hosts=list(site.switches), prune=False, remove=False, saved=None, plan=plan_fingerprint(site)
    )


def _moved_by_hand(site: Site) -> Finding | None:
    """On a quiet fabric the queue is idle although such NICs still mark for it."""
    ports = nic_ports(site, site.servers.values())
    where = tuple(Place(host, port.name) for host, own in ports.items() for port in own if not port.kind)
    if ports and not where:
        return None
    message = (
        "fabricc cannot set NICs that the inventory does not describe, so they may mark for the old path"
    )
    return Finding(idle.CODE, "error", message, "move them yourself, and then go on", where)


def _set_nics(crew: Crew, facts: dict[str, object]) -> Verdict:
    if not (changes := read_nics(crew)):
        reason = "the inventory describes no NIC that fabricc can set: the servers are yours to move"
        return Verdict.of([NotEvaluated("host-qos-mismatch", reason)])
    with crew.operator.working("Setting NICs", sum(change.pending for change in changes)):
        return nic_runs.set_nics(crew, changes, crew.operator.switch_done, **facts)


def _hosts(finding: Finding) -> str:
    return wording.names(dict.fromkeys(place.host for place in finding.where))
