"""Faults that only a display shows: in each dialect, at seeded places, over SSH and from stored snapshots."""

import random
import re
from contextlib import ExitStack

import pytest

from fabric.checks.verify import verify
from fabric.lab.commands.buffers import DEFAULTS
from fabric.lab.config import Size
from fabric.lab.scenarios import play
from fabric.lab.spec import End
from fabric.lab.traffic import Load, Meter, line_rate
from fabric.observe.collect import sample
from fabric.site.load import load_site
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS, Snapshot, read_snapshots, write_snapshots
from tests.support.lab import lab_of
from tests.support.observed import apply_plan, clos_site, summary
from tests.support.sites import MODELS

FULL = line_rate(100)


class Bench:
    """A busy fabric behind SSH, of which one leaf is read."""

    def __init__(self, running, fleet, site):
        self.lab, self.fleet, self.site = running.lab, fleet, site

    def start(self, seed, folder):
        dice = random.Random(seed)
        self.folder, self.host = folder, dice.choice(("Leaf1", "Leaf2"))
        cables = self.site.cables[self.host]
        self.uplinks = [port for port in cables if cables[port].other(self.host).host in self.site.switches]
        self.server = dice.choice([port for port in cables if port not in self.uplinks])
        self.uplink = dice.choice(self.uplinks)
        self.switch = self.lab.switches[self.host]
        for switch in self.lab.switches.values():
            switch.meters.clear()
            switch.turned_off.clear()
        play(self.lab, "healthy", dice.randrange(1000))

    def run(self, port, past=Load(), **rates):  # noqa: B008
        self.switch.meters[port] = Meter(Load(**rates), past, self.lab.timeline.now())

    def configure(self, port, *lines, host=None):
        lines = ["system-view", f"interface {port}", *lines, "commit", "return", "save"]
        self.lab.switches[host or self.host].type(lines)

    def read(self, later_by=0):
        self.lab.advance(later_by)
        read = sample(self.fleet, [self.site.switches[self.host]], ALL_COMMANDS, keep=True)[self.host]
        taken = {command: at + later_by for command, at in read.taken.items()}
        return {self.host: Snapshot(self.host, read.outputs, taken)}

    def verdict(self, samples=1, between=lambda: None):
        earlier = self.read() if samples == 2 else None
        between()
        later = self.read(30 if earlier else 0)
        live = verify(self.site, later, earlier)
        assert verify(self.site, self.stored(later, "new"), earlier and self.stored(earlier, "old")) == live
        return live

    def stored(self, snapshots, name):
        write_snapshots(self.folder / name, snapshots)
        return read_snapshots(self.folder / name)

    def only(self, verdict, code, severity, port):
        assert summary(verdict) == {(code, severity, f"{self.host} {port}" if port else self.host)}
        return "\n".join(verdict.findings[0].evidence)


@pytest.fixture(scope="module", params=MODELS)
def _bench(request, tmp_path_factory):
    site = clos_site(tmp_path_factory.mktemp("site"), request.param, 2, 4)
    with ExitStack() as stack:
        running = stack.enter_context(lab_of(site, tmp_path_factory.mktemp("lab")))
        apply_plan(running.lab, site)
        running.lab.advance(600)
        site = load_site(running.inventory)
        yield Bench(running, stack.enter_context(Fleet(site, Options())), site)


@pytest.fixture
def bench(_bench, request, tmp_path):
    _bench.start(request.node.name, tmp_path)
    _bench.chip_wide = request.node.callspec.params["_bench"] == "V300-A"
    return _bench


def proved(verdict, code):
    return next((proof.count, proof.of) for proof in verdict.proved if proof.check == code)


def test_a_healthy_leaf_is_proved_whole(bench):
    verdict = bench.verdict(2)
    assert summary(verdict) == set()
    codes = ("link-degraded", "lossless-drop", "pause-storm", "uplink-imbalance", "wrong-queue")
    assert [proved(verdict, code) for code in codes] == [(6, 6), (6, 6), (6, 6), (4, 4), (2, 2)]


@pytest.mark.parametrize("samples", [1, 2])
def test_old_counts_are_warnings_with_their_age(bench, samples):
    bench.run(bench.server, Load(drops=8e6, packets=1e9))
    bench.run(bench.uplink, Load(in_errors=91e6), packets=FULL / 2)
    verdict = bench.verdict(samples)
    assert summary(verdict) == {
        ("lossless-drop", "warning", f"{bench.host} {bench.server}"),
        ("link-degraded", "warning", f"{bench.host} {bench.uplink}"),
    }
    evidence = " ".join(line for found in verdict.findings for line in found.evidence)
    assert re.search(r"8,000,000 dropped, the last \d+ (days|minutes) ago", evidence)
    assert re.search(r"91,000,000 in, 0 out, within the \d+ (days|minutes) since", evidence)
    assert proved(verdict, "link-degraded") == (5, 6)


@pytest.mark.parametrize("samples", [1, 2])
def test_drops_that_rise_are_an_error(bench, samples):
    bench.run(bench.server, Load(drops=8e6), drops=40)
    bench.only(bench.verdict(samples), "lossless-drop", "error", bench.server)


def test_errors_that_rise_are_an_error(bench):
    bench.run(bench.server, Load(in_errors=91e6), in_errors=1)
    bench.only(bench.verdict(2), "link-degraded", "error", bench.server)


def test_ingress_drops_that_begin_and_that_are_old(bench):
    verdict = bench.verdict(
        2,
        lambda: setattr(
            meter := bench.switch.meters[bench.server], "totals", meter.totals._replace(ingress_drops=70)
        ),
    )
    port = None if bench.chip_wide else bench.server
    evidence = bench.only(verdict, "lossless-drop", "warning" if bench.chip_wide else "error", port)
    assert ("turned to yes" if bench.chip_wide else "70 dropped") in evidence
    assert proved(verdict, "lossless-drop") == (0 if bench.chip_wide else 5, 6)
    bench.only(bench.verdict(), "lossless-drop", "warning", port)


@pytest.mark.parametrize("samples", [1, 2])
def test_one_full_uplink_and_a_port_that_marks_nearly_all(bench, samples):
    for port in bench.uplinks:
        bench.run(port, packets=0.99 * line_rate(port.gbps) * (port == bench.uplink))
    bench.run(bench.server, Load(packets=1e9, marks=9e8), packets=FULL / 2, marks=0.45 * FULL, cnps=100)
    assert summary(bench.verdict(samples)) == {
        ("uplink-imbalance", "warning", f"{bench.host} {bench.uplink}"),
        ("ecn-marks-heavy", "warning", f"{bench.host} {bench.server}"),
    }


@pytest.mark.parametrize("_bench", ["V200", "V300-B"], indirect=True)
def test_no_headroom_under_a_plan_that_leaves_it_to_the_switch(bench, monkeypatch):
    dialect = bench.switch.model.dialect.name
    monkeypatch.setitem(DEFAULTS, dialect, DEFAULTS[dialect]._replace(hdrm=Size(0, "kbytes")))
    verdict = bench.verdict()
    bench.only(verdict, "buffer-unusable", "error", bench.site.switches[bench.host].ports[0])
    assert proved(verdict, "buffer-unusable") == (0, 6)


def test_a_shut_server_port_leaves_the_trigger_table_readable(bench):
    bench.configure(bench.server, "shutdown")
    bench.switch.turned_off.add(bench.uplink)
    verdict = bench.verdict()
    bench.configure(bench.server, "undo shutdown")
    assert summary(verdict) == {
        ("link-degraded", "warning", f"{bench.host} {bench.server}"),
        ("pfc-auto-disabled", "error", f"{bench.host} {bench.uplink}"),
    }
    assert proved(verdict, "pfc-auto-disabled") == (4, 6)


def test_a_server_port_that_is_down(bench):
    bench.lab.down.add(end := End(bench.host, bench.server))
    verdict = bench.verdict()
    bench.lab.down.remove(end)
    assert "down" in bench.only(verdict, "link-degraded", "warning", bench.server)


def test_a_nic_that_answers_lldp_in_its_own_name_proves_nothing(bench):
    end = End(bench.host, bench.server)
    server = bench.lab.peers[end]
    bench.lab.connect(end, End("Acme Quad 200G Adapter fw 7.1", "0000-5e00-53aa"))
    verdict = bench.verdict()
    bench.lab.connect(end, server)
    assert (summary(verdict), proved(verdict, "link-degraded")) == (set(), (5, 6))
    assert [each.where for each in verdict.not_evaluated if "firmware" in each.reason] == [(end,)]


def test_pfc_in_auto_mode_needs_a_peer_that_negotiates(bench):
    spine, spine_port = bench.lab.peers[End(bench.host, bench.uplink)]
    auto = ("lldp tlv-enable dcbx", "undo dcb pfc enable", "commit", "dcb pfc enable mode auto")
    bench.configure(bench.uplink, *auto)
    alone = bench.verdict()
    bench.configure(spine_port, *auto, host=spine)
    together = bench.verdict()
    assert ("pfc-not-negotiated", "error", f"{bench.host} {bench.uplink}") in summary(alone)
    assert [proved(each, "pfc-not-negotiated") for each in (alone, together)] == [(0, 1), (1, 1)]
    for host, port in ((bench.host, bench.uplink), (spine, spine_port)):
        bench.configure(
            port, *auto[1:3], "dcb pfc enable mode manual", "undo lldp tlv-enable dcbx", host=host
        )
