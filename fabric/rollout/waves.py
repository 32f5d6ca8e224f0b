"""The order in which switches change: canaries, then widening waves that the cabling can bear."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fabric.compiler.change import IMPACTS, Change, Impact
from fabric.findings import Place
from fabric.rollout.redundancy import TIERS, Harm, Redundancy
from fabric.site.model import Site

WIDENING = 10  # a wave holds at most so many times the switches that came before it
UNCABLED = Harm(breaches=frozenset({"the cabling does not say what depends on every managed port"}))


@dataclass(frozen=True)
class Wave:
    hosts: tuple[str, ...]
    impact: Impact = "hitless"
    harm: Harm = Harm()  # noqa: RUF009 (it is frozen)
    reboots: tuple[str, ...] = ()  # those of its switches that do


def takes_links_down(change: Change) -> bool:
    return bool(change.needs & {"shutdown", "reboot"})


def plan_waves(
    site: Site, changes: Iterable[Change], down: Collection[Place] | None = None, first: Collection[str] = ()
) -> tuple[Wave, ...]:
    """Waves for the changes that have stages.

    `down` holds the ports that are down now; without it, every cable counts as up.
    The switches in `first` have ports that an earlier run left shut, and lead the way.
    """
    planner = _Planner(site, changes, down or frozenset())
    waiting = sorted(planner.changes, key=lambda host: TIERS[site.switches[host].role])
    canaries = {planner.kind(host): host for host in reversed(waiting)}
    waves: list[Wave] = []
    done: set[str] = set()
    for batch in ([host for host in waiting if host in first], sorted(canaries.values(), key=waiting.index)):
        while batch := [host for host in batch if host not in done]:
            waves.append(planner.fill(batch, len(batch), done))
            done.update(waves[-1].hosts)
    while waiting := [host for host in waiting if host not in done]:
        waves.append(planner.fill(waiting, WIDENING * len(done), done))
        done.update(waves[-1].hosts)
    return tuple(waves)


def harm_of(site: Site, changes: Iterable[Change], down: Collection[Place]) -> Harm:
    """What it would cost to make these changes at the same time."""
    planner = _Planner(site, changes, down)
    return planner.harm(list(planner.changes))


class _Planner:
    def __init__(self, site: Site, changes: Iterable[Change], down: Collection[Place]) -> None:
        self.site = site
        self.down = down
        self.changes = {change.switch.name: change for change in changes if change.stages}
        self.lost = {
            host: self._lost_cables(change)
            for host, change in self.changes.items()
            if takes_links_down(change)
        }
        self.alone = {host: self._harm_alone(host) for host in self.lost}

    @cached_property
    def fabric(self) -> Redundancy:
        return Redundancy(self.site, self.down)

    def kind(self, host: str) -> tuple[str, bool]:
        """A hitless change is no canary for a reboot."""
        return self.changes[host].switch.model.name, host in self.lost

    def _lost_cables(self, change: Change) -> frozenset[int]:
        shut = [port for stage in change.stages for port in stage.shuts]
        return self.fabric.cables_of(change.switch.name, None if "reboot" in change.needs else shut)

    def _harm_alone(self, host: str) -> Harm:
        harm = Harm.total(self.fabric.harms_near(self.lost[host], self.fabric.dead | self.lost[host]))
        unlisted = set(self.site.switches[host].ports) - self.fabric.cables[host].keys()
        if any(Place(host, port) not in self.down for port in unlisted):
            return harm | UNCABLED
        return harm

    def fill(self, candidates: Sequence[str], size: int, done: Collection[str]) -> Wave:
        hosts = self._gather(candidates, size, done)
        # The search over the whole fabric is slow, so it judges a wave and not each candidate.
        while len(hosts) > 1 and self._across(hosts) - self._across([h for h in hosts if self.alone.get(h)]):
            hosts = hosts[: len(hosts) // 2]
        needs = (impact for host in hosts for impact in self.changes[host].needs)
        reboots = tuple(host for host in hosts if "reboot" in self.changes[host].needs)
        return Wave(tuple(hosts), max(needs, key=IMPACTS.index, default="hitless"), self.harm(hosts), reboots)

    def _gather(self, candidates: Sequence[str], size: int, done: Collection[str]) -> list[str]:
        hosts: dict[str, None] = {}
        gone = set(self.fabric.dead) if self.lost else set()
        breaches: set[str] = set()
        for candidate in candidates:
            if len(hosts) >= size:
                break
            if candidate not in self.lost:
                hosts[candidate] = None
                continue
            # Losing one rail stops a server, so its other rails go in the same window.
            for host in (candidate, *sorted(self.fabric.rail_mates(candidate) & self.lost.keys())):
                if host in hosts or host in done:
                    continue
                if self._fits(host, hosts, gone, breaches):
                    hosts[host] = None
                    gone |= self.lost[host]
                    breaches |= self.alone[host].breaches
                elif host == candidate:
                    break
        return list(hosts)

    def _fits(self, host: str, wave: Collection[str], gone: set[int], breaches: set[str]) -> bool:
        """Whether a switch does no more harm within this wave than it would alone."""
        if breaches & self.alone[host].breaches:
            return False
        peers_out = sum(peer in wave and peer in self.lost for peer in self.fabric.peers[host])
        if peers_out >= max(self.site.plan.rollout.max_out_per_group, 1):
            return False
        added = self.lost[host] - gone
        gone |= added  # in place and back again: a copy for each candidate would be quadratic
        fits = not any(harm - self.alone[host] for harm in self.fabric.harms_near(self.lost[host], gone))
        gone -= added
        return fits

    def _cables(self, hosts: Iterable[str]) -> set[int]:
        return {cable for host in hosts for cable in self.lost.get(host, ())}

    def _across(self, hosts: Iterable[str]) -> Harm:
        cables = self._cables(hosts)
        return self.fabric.harm_across(cables | self.fabric.dead) if cables else Harm()

    def harm(self, hosts: Sequence[str]) -> Harm:
        out = [host for host in hosts if host in self.lost]
        if not out:
            return Harm()
        cables = self._cables(out)
        harm = Harm.total(self.fabric.harms_near(cables, cables | self.fabric.dead)) | self._across(out)
        uncabled = any(UNCABLED.breaches <= self.alone[host].breaches for host in out)
        return harm | UNCABLED if uncabled else harm
