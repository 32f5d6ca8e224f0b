"""`fabricc ports`: a diagnosis as a row for each cable, and each switch's balance over its uplinks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any, NamedTuple

from fabric.checks.codes import declared
from fabric.checks.live.diagnosis import PortHealth, PortRates
from fabric.errors import InputError, UnknownError
from fabric.findings import Finding, Place, Verdict
from fabric.grouping import by_key
from fabric.report.document import TONES, Report
from fabric.site.model import TIERS, Link, Site
from fabric.site.problems import shown, suggestion


class EndFigures(NamedTuple):
    """The figures of a switch port. Rates are a second, and loads parts of line rate. None was not read."""

    state: str | None = None
    gbps: float | None = None
    load: float | None = None  # of what leaves the port
    in_load: float | None = None
    pauses_received: float | None = None
    pauses_sent: float | None = None
    mark_rate: float | None = None
    drop_rate: float | None = None
    error_rate: float | None = None
    errors: int | None = None  # since the counters began, as are the next two
    crc: int | None = None
    giants: int | None = None
    rx_dbm: float | None = None  # of the weakest lane
    tx_dbm: float | None = None
    light_margin_db: float | None = None  # from that received light down to the module's limit
    serial: str | None = None
    fec: str | None = None
    last_flap: str | None = None  # ISO 8601, on the switch's clock
    last_flap_s: float | None = None  # how long ago
    flaps: int | None = None  # in the last hour of the log
    queue_loads: Sequence[float] | None = None


_UNREAD = EndFigures()


class CableRow(NamedTuple):
    place: Place  # a switch's port: the lower of two, if that switch was read
    peer: Place | None  # None if the cabling lacks the port
    status: str  # one of `TONES`
    codes: tuple[str, ...]
    near: EndFigures
    far: EndFigures

    def most(self, *names: str) -> float:
        """The highest of these figures at either end; -1 if none was read."""
        values = (getattr(end, name) for end in (self.near, self.far) for name in names)
        return max((value for value in values if value is not None), default=-1)

    def least(self, name: str) -> float:
        values = (getattr(end, name) for end in (self.near, self.far))
        return min((value for value in values if value is not None), default=float("inf"))


class Balance(NamedTuple):
    host: str
    loads: Mapping[str, float]  # of the uplinks that are up

    @property
    def mean(self) -> float:
        return mean(self.loads.values())

    @property
    def busiest(self) -> str:
        return max(self.loads, key=self.loads.__getitem__)

    @property
    def imbalance(self) -> float | None:
        """The busiest uplink's load over the mean: 1 is even."""
        return self.loads[self.busiest] / self.mean if self.mean else None


@dataclass(frozen=True)
class PortTable(Report):
    rows: Sequence[CableRow] = ()
    cables: int = 0  # before `worst` cut the rows short
    balance: Sequence[Balance] = ()  # the most uneven first


_PAUSES, _LOADS = ("pauses_received", "pauses_sent"), ("load", "in_load")
SORT_KEYS: Mapping[str, Callable[[CableRow], Any]] = {
    "worst": lambda row: (
        TONES.index(row.status),
        *(-max(row.most(*names), 0) for names in (["drop_rate"], ["error_rate"], _PAUSES, _LOADS)),
    ),
    "load": lambda row: -row.most(*_LOADS),
    "pauses": lambda row: -row.most(*_PAUSES),
    "marks": lambda row: -row.most("mark_rate"),
    "drops": lambda row: -row.most("drop_rate"),
    "errors": lambda row: (-row.most("error_rate"), -row.most("errors")),
    "light": lambda row: (row.least("light_margin_db"), row.least("rx_dbm")),
    "flap": lambda row: row.least("last_flap_s"),
    "name": lambda row: (re.sub("[0-9]+", lambda digits: digits[0].zfill(9), row.place.host), row.place.port),
}


def check_options(sort: str, worst: int | None) -> None:
    if sort not in SORT_KEYS:
        help = suggestion(sort, SORT_KEYS, f"give one of {', '.join(SORT_KEYS)}")
        raise InputError(f"{shown(sort)} is no key for `--sort`", help)
    if worst is not None and worst < 1:
        raise InputError(f"`--worst {worst}` leaves no row", "give a number such as `--worst 20`")


def tabulate(report: Report, sort: str = "worst", worst: int | None = None) -> PortTable:
    site, diagnosis = report.site, report.diagnosis
    assert site and diagnosis
    rates = by_key((row[:2], row) for row in diagnosis.ports)
    ends = {Place(*port[:2]): _end(port, rates.get(port[:2], ())) for port in diagnosis.links}
    named = by_key(_named(report))
    rows = []
    for place, peer in _cables(site, report.verdict.hosts):
        own = [each for at in (place, peer, Place(place.host)) if at for each in named.get(at, ())]
        own += named.get(Place(peer.host), ()) if peer else ()
        own.sort(key=lambda each: TONES.index(each[0]))
        status = own[0][0] if own else "pass" if place in ends else "unknown"
        codes = tuple(dict.fromkeys(code for _, code in own))
        far = ends.get(peer, _UNREAD) if peer else _UNREAD
        rows.append(CableRow(place, peer, status, codes, ends.get(place, _UNREAD), far))
    balance = sorted(_balance(site, rows), key=lambda each: each.mean - each.loads[each.busiest])
    verdict = report.verdict
    if verdict.status == "pass" and (unread := tuple(row.place for row in rows if row.status == "unknown")):
        help = "read the live switches, or a snapshot from `collect`: a backup holds no counters"
        verdict += Verdict.of(
            [Finding(UnknownError.code, "unknown", "the port has no figures", help, unread)]
        )
    rows.sort(key=SORT_KEYS[sort])
    return PortTable(
        "ports",
        verdict,
        site,
        diagnosis,
        created=report.created,
        window=report.window,
        rows=rows[:worst],
        cables=len(rows),
        balance=balance,
    )


def _end(port: PortHealth, queues: Sequence[PortRates]) -> EndFigures:
    module = port.module
    got = min(module.rx_dbm) if module and module.rx_dbm else None
    low = module.rx_low if module else None
    state = "error-down" if port.error_down else "shut" if port.shut else "up" if port.up else "down"
    logged = port.downs[0] if port.downs else None
    return EndFigures(
        state=None if port.up is None else state,
        gbps=port.gbps,
        load=port.out_load,
        in_load=port.in_load,
        pauses_received=_sum([queue.received_rate for queue in queues]),
        pauses_sent=_sum([queue.transmitted_rate for queue in queues]),
        mark_rate=queues[0].mark_rate if queues else None,
        drop_rate=port.drop_rate,
        error_rate=port.damage_rate,
        errors=None if port.in_errors is None else port.in_errors + (port.out_errors or 0),
        crc=port.crc,
        giants=port.giants,
        rx_dbm=got,
        tx_dbm=min(module.tx_dbm) if module and module.tx_dbm else None,
        light_margin_db=None if got is None or low is None else round(got - low, 2),
        serial=module.serial if module else None,
        fec=port.fec,
        last_flap=logged.time if logged and not port.last_down else port.last_down,
        last_flap_s=logged.age_s if logged and not port.last_down else port.last_down_s,
        flaps=None if port.downs is None else len(port.downs),
        queue_loads=port.queue_loads,
    )


def _sum(rates: Sequence[float | None]) -> float | None:
    return sum(filter(None, rates)) if rates and None not in rates else None


def _named(report: Report) -> Iterator[tuple[Place, tuple[str, str]]]:
    """What the displays hold against a place. A setting that is wrong everywhere would bury a bad cable."""
    for finding in report.verdict.findings:
        check, storm = declared(finding.code), report.storm_of(finding)
        of_settings = check.offline or (check.gate == "where reached" and check.samples == "none")
        if finding.severity == "info" or of_settings:
            continue
        for place in finding.where:
            if place.port or finding.severity == "unknown":
                held = storm and place not in (storm.origin, storm.server)
                yield place, ("stalled" if held else finding.severity, finding.code)


def _cables(site: Site, hosts: Sequence[str]) -> Iterator[tuple[Place, Place | None]]:
    seen: set[Link] = set()
    for switch in sorted((site.switches[host] for host in hosts), key=lambda each: TIERS[each.role]):
        for port in switch.ports:
            link = site.cables[switch.name].get(port)
            if link not in seen:
                yield Place(switch.name, port), link.other(switch.name) if link else None
            seen.update([link] if link else ())


def _balance(site: Site, rows: Sequence[CableRow]) -> Iterator[Balance]:
    uplinks = by_key(
        (place.host, (str(place.port), near.load))
        for place, peer, _, _, near, _ in rows
        if peer and peer.host in site.switches and near.state == "up" and near.load is not None
        if TIERS[site.switches[peer.host].role] > TIERS[site.switches[place.host].role]
    )
    return (Balance(host, dict(loads)) for host, loads in uplinks.items())
