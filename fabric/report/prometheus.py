"""A report in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from fabric.findings import SEVERITIES
from fabric.report import headline
from fabric.report.document import Report
from fabric.report.wording import harmless

Sample = tuple[Mapping[str, object], float | None]  # a value that was not measured is left out, never zero

# The metric, the field of `PortRates` and the help.
_QUEUE_METRICS = (
    ("pfc_received_frames_total", "received", "Pause frames received: the neighbour stops this port."),
    ("pfc_transmitted_frames_total", "transmitted", "Pause frames sent: this switch is backed up."),
    ("pfc_deadlocks_total", "deadlocks", "PFC deadlocks that the switch detected."),
    ("pfc_recoveries_total", "recoveries", "Recoveries from a PFC deadlock."),
    ("queue_utilization_ratio", "load", "The lossless queue's traffic as a part of line rate."),
    ("queue_dropped_packets_total", "dropped", "Packets that the lossless queue dropped."),
)
# The same, of `PortHealth`.
_PORT_METRICS = (
    ("port_received_bytes_total", "in_bytes", "Bytes received."),
    ("port_transmitted_bytes_total", "out_bytes", "Bytes sent, from all queues."),
    ("port_receive_errors_total", "in_errors", "Frames that arrived damaged."),
    ("port_crc_errors_total", "crc", "Frames that arrived with a bad checksum."),
    ("port_discarded_packets_total", "out_discards", "Packets dropped on their way out, from all queues."),
)


def render(report: Report) -> str:
    return "".join((*_verdict(report), *_job(report), *_ports(report), *_links(report)))


def family(name: str, help: str, samples: Iterable[Sample]) -> str:
    """A metric with its samples, or nothing if it has none. It is a counter if its name says so."""
    name = f"fabricc_{name}"
    # A series may appear only once.
    series = {_labels(labels): value for labels, value in samples if value is not None}
    kind = "counter" if name.endswith("_total") else "gauge"
    lines = "".join(f"{name}{labels} {+value}\n" for labels, value in series.items())
    return lines and f"# HELP {name} {help}\n# TYPE {name} {kind}\n{lines}"


def _labels(labels: Mapping[str, object]) -> str:
    pairs = ",".join(f'{key}="{_escaped(str(value))}"' for key, value in labels.items())
    return pairs and f"{{{pairs}}}"


@lru_cache(maxsize=4096)  # every series repeats the same hosts and ports
def _escaped(value: str) -> str:
    return harmless(value).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _verdict(report: Report) -> Iterator[str]:
    verdict = report.verdict
    yield family(
        "status",
        "1 for the verdict that holds.",
        (({"status": status}, status == verdict.status) for status in ("pass", "fail", "unknown")),
    )
    yield family(
        "report_timestamp_seconds", "When the verdict was reached.", [({}, round(report.created, 3))]
    )
    severities = Counter(finding.severity for finding in verdict.findings)
    yield family("findings", "Findings by severity.", (({"severity": s}, severities[s]) for s in SEVERITIES))
    places = Counter(
        (finding.code, finding.severity, host)
        for finding in verdict.findings
        for host in [place.host for place in finding.where] or [""]
    )
    yield family(
        "finding_places",
        "Places on a host that findings name. The host is empty for a finding about the whole plan.",
        (({"code": code, "severity": level, "host": host}, n) for (code, level, host), n in places.items()),
    )
    skipped = Counter(each.code for each in verdict.not_evaluated)
    yield family(
        "not_evaluated",
        "Reasons for which a check was set aside.",
        (({"code": c}, n) for c, n in skipped.items()),
    )
    proofs = [({"check": proof.check, "unit": proof.unit}, proof) for proof in verdict.proved]
    yield family("proved", "What a check found right.", ((labels, each.count) for labels, each in proofs))
    yield family("provable", "What a check applies to.", ((labels, each.of) for labels, each in proofs))
    if worst := headline.worst(report):
        labels = {"code": worst.code, "severity": worst.severity, "culprit": headline.culprit(report, worst)}
        yield family("worst_finding", "1 for the worst finding above a note.", [(labels, 1)])


def _job(report: Report) -> Iterator[str]:
    answers = [({"network": report.network}, 1)] if report.network else []
    yield family("job_network", "1 for the answer of `verify --servers`.", answers)
    nics = (({**nic.place._asdict(), "state": nic.state}, 1) for nic in report.nics)
    yield family("job_nic", "1 for the state of each of the job's NICs.", nics)


def _ports(report: Report) -> Iterator[str]:
    yield family(
        "port_up", "1 if the link is up.", (({"host": r.host, "port": r.port}, r.up) for r in report.ports)
    )
    marks = (({"host": row.host, "port": row.port}, row.marked) for row in report.ports)
    yield family("port_ecn_marked_packets_total", "Packets marked with ECN.", marks)
    queues = [({"host": row.host, "port": row.port, "queue": row.queue}, row) for row in report.ports]
    for name, field, help in _QUEUE_METRICS:
        yield family(name, help, ((labels, getattr(row, field)) for labels, row in queues))
    yield family(
        "storm_stalled_servers",
        "Servers that are stalled by pauses from this origin.",
        (
            (
                {
                    "kind": storm.kind,
                    "host": storm.origin.host,
                    "port": storm.origin.port or "",
                    "queue": storm.priority,
                    "server": storm.server.host if storm.server else "",
                },
                len(storm.servers),
            )
            for storm in report.storms
        ),
    )


def _links(report: Report) -> Iterator[str]:
    ends = report.diagnosis.links if report.diagnosis else ()
    ports = [({"host": end.host, "port": end.port}, end) for end in ends]
    for name, field, help in _PORT_METRICS:
        yield family(name, help, ((labels, getattr(end, field)) for labels, end in ports))
    modules = [(labels, end.module) for labels, end in ports if end.module]
    for way, field in (("received", "rx_dbm"), ("transmitted", "tx_dbm")):
        lanes = (
            ({**labels, "lane": lane}, dbm)
            for labels, module in modules
            for lane, dbm in enumerate(getattr(module, field) or ())
        )
        yield family(f"light_{way}_dbm", f"The light {way} on a lane.", lanes)
    limits = ((labels, module.rx_low) for labels, module in modules)
    yield family("light_received_low_dbm", "The least light that the module is made for.", limits)
