"""Verification, again and again, over one connection for each switch; and its Prometheus endpoint."""

import socket
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

from fabric.checks.static import impossibilities
from fabric.checks.verify import examine
from fabric.errors import FabriccError, InputError, UnknownError
from fabric.findings import Verdict
from fabric.observe.collect import sample
from fabric.observe.reboots import BootProof
from fabric.observe.recording import Recorder
from fabric.report import prometheus
from fabric.report.document import Report
from fabric.site.model import Site, Switch
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS

LOOPBACK = "127.0.0.1"


class Round(NamedTuple):
    number: int
    report: Report
    reached: Mapping[str, bool]
    duration_s: float
    recorder: Recorder | None = None


def rounds(
    site: Site,
    switches: Sequence[Switch],
    options: Options,
    interval_s: float,
    recorder: Recorder | None = None,
) -> Generator[Round, None, None]:
    """Without end. Rates are those since the round before; a switch that is away is tried in each."""
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    earlier, usual_s = None, 0.0
    with Fleet(site, options) as fleet:
        for number in count(1):
            start = time.monotonic()
            sampled = sample(fleet, switches, ALL_COMMANDS, keep=True)
            snapshots = {name: replace(snapshot, kept={}) for name, snapshot in sampled.items()}
            if snapshots.keys() <= fleet.dialer.barred.keys():
                failures = (each.failure for each in snapshots.values() if each.failure)
                raise UnknownError.of(Verdict.of(failures).findings)
            diagnosis = examine(site, snapshots, earlier, read=BootProof(site).reading)
            earlier = snapshots
            reached = {name: not snapshot.failure for name, snapshot in snapshots.items()}
            report = Report("watch", diagnosis.verdict, site, diagnosis)
            if recorder:
                taken = (each for snapshot in snapshots.values() for each in snapshot.taken.values())
                recorder.add(
                    max(taken, default=report.created), max(interval_s, usual_s), snapshots, diagnosis
                )
            usual_s = time.monotonic() - start
            yield Round(number, report, reached, usual_s, recorder)
            while (left := start + interval_s - time.monotonic()) > 0:
                time.sleep(min(left, 1))  # a Ctrl-C just before a wait is noticed only after it


def metrics(latest: Round | None, interval_s: float) -> str:
    """Before the first round has ended, nothing is claimed about the fabric."""
    family = prometheus.family
    own = family("watch_rounds_total", "Rounds that have ended.", [({}, latest.number if latest else 0)])
    own += family("watch_interval_seconds", "From the start of one round to the next.", [({}, interval_s)])
    if not latest:
        return own
    own += family("watch_round_duration_seconds", "Of the last round.", [({}, round(latest.duration_s, 3))])
    if latest.recorder:
        own += family("watch_recording", "1 while rounds are stored.", [({}, not latest.recorder.stopped)])
    reached = (({"host": host}, up) for host, up in latest.reached.items())
    return own + family("switch_up", "1 if the switch was read.", reached) + prometheus.render(latest.report)


class MetricsEndpoint(ThreadingHTTPServer):
    """Serves the last round, so a scrape never reaches a switch."""

    def __init__(self, host: str, port: int, text: str) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.publish(text)
        super().__init__((host, port), _Scrape)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}/metrics"

    def publish(self, text: str) -> None:
        self.body = text.encode()


class _Scrape(BaseHTTPRequestHandler):
    server: MetricsEndpoint
    timeout = 30

    def handle(self) -> None:
        with suppress(OSError):  # the scraper hung up
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND, "The metrics are at /metrics")
            return
        body = self.server.body
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A scrape is no news."""


def parse_address(address: str) -> tuple[str, int]:
    """`[HOST:]PORT`. Without a host, only this machine can connect."""
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"`--listen {address}` names no port", "write `9464`, or `HOST:9464`")
    return host.strip("[]") or LOOPBACK, int(port)


@contextmanager
def listening(address: str, text: str) -> Iterator[MetricsEndpoint]:
    try:
        endpoint = MetricsEndpoint(*parse_address(address), text)
    except OSError as error:
        message = f"cannot listen on `{address}`: {error.strerror}"
        raise InputError(message, "choose a free port, on an address of this machine") from None
    with endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
