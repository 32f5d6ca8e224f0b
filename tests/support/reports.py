"""Reports made by hand, so that the formats are tested apart from the checks."""

from fabric.checks.live.diagnosis import Diagnosis, Hop, PortRates, Storm
from fabric.findings import Finding, NotEvaluated, Place, Source, Verdict
from fabric.report.document import Report

MARKUP = "<script>document.title='run'</script><img src=x> [red]*a*|b"
CONTROLS = "\x1b[2J\x07\x00\u202e"


def mixed_report(site):
    """On the example: an error on Leaf1, Leaf2 unread, a warning on Leaf3, and a healthy spine."""
    results = [
        Finding(
            "drift",
            "error",
            "the weight of `queue 4` is 50, not 65",
            "run `fabricc apply`",
            tuple(Place("Leaf1", f"100GE1/0/{number}") for number in (1, 2, 3)),
            Source("plan.yaml", 5, "  roce: {weight: 65}"),
            ("qos queue 4 drr weight 50",),
        ),
        Finding("sample-incomplete", "unknown", "unreachable: connection refused", where=(Place("Leaf2"),)),
        Finding(
            "link-degraded",
            "warning",
            f"the neighbour is `{MARKUP}` and {MARKUP}{CONTROLS}",
            where=(Place("Leaf3", "100GE1/0/1"),),
            evidence=(f'```\n</pre>{MARKUP}{CONTROLS}"',),
        ),
        NotEvaluated("wrong-queue", "the fabric is idle"),
    ]
    return Report("verify", Verdict.of(results, site.switches), site)


def storm_report(site):
    """The last server's NIC is stuck, and pauses reach every other server."""
    server = list(site.servers)[-1]
    link = next(iter(site.cables[server].values()))
    origin = link.other(server)
    hops, seen = [Hop(origin, link.other(origin.host), 5960)], {server, origin.host}
    for hop in hops:
        for link in site.cables[hop.sender.host].values() if hop.sender.host in site.switches else ():
            if (sender := link.other(hop.sender.host)).host not in seen:
                seen.add(sender.host)
                hops.append(Hop(sender, link.other(sender.host), hop.rate / 3))
    received, sent = {hop.sender: hop.rate for hop in hops}, {hop.receiver: hop.rate for hop in hops}
    ports = tuple(
        PortRates(name, port, 4, True, 9, 7, 0, 0, received.get((name, port), 0), sent.get((name, port), 0))
        for name, switch in site.switches.items()
        for port in switch.ports
    )
    stalled = tuple(hop.sender.host for hop in hops if hop.sender.host in site.servers)
    storm = Storm("stuck-nic", 4, origin, hops[0].receiver, 5960, tuple(hops), 2, stalled)
    where = tuple(end for hop in hops for end in hop[:2])
    finding = Finding("pause-storm", "error", f"`{server}` holds its port shut", "isolate it", where)
    verdict = Verdict.of([finding], site.switches)
    return Report("verify", verdict, site, Diagnosis(verdict, ports, (storm,), 10))
