"""Emulated switches behind real SSH, with a site that points at them."""

import time
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from fabric.lab.faults import Fault
from fabric.lab.network import Lab
from fabric.lab.spec import LabOptions as LabOptions
from fabric.lab.spec import ManualReading, SwitchSpec
from fabric.lab.ssh import Service, serve
from fabric.observe.collect import collect
from fabric.site.catalogue import MODELS
from fabric.site.model import Access, Site, Switch
from fabric.site.plan import Plan
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options

MODEL = "CE8861-4C-EI"


class Bench(NamedTuple):
    lab: Lab
    service: Service
    site: Site

    @property
    def switch(self):
        return self.site.switches["Leaf1"]

    def fleet(self, **options):
        return Fleet(self.site, Options(**{"timeout": 10} | options))

    def with_access(self, **fields):
        switches = self.site.switches.items()
        changed = {name: replace(each, access=replace(each.access, **fields)) for name, each in switches}
        return self._replace(site=replace(self.site, switches=changed))

    def failures(self, **options):
        """Each switch's failure to answer `display version`, or None."""
        options = Options(**{"timeout": 10} | options)
        snapshots = collect(self.site, self.site.switches.values(), ["display version"], options)
        return {name: snapshot.failure for name, snapshot in snapshots.items()}

    def events(self, kind):
        return [event for event in self.lab.events if event["event"] == kind]

    def add_fault(self, text):
        self.lab.add_fault(Fault.parse(text))


@contextmanager
def bench(folder, count=1, faults=(), readings=(), model=MODEL, keys=(), servers=(), latency_ms=0):
    names = [f"Leaf{number}" for number in range(1, count + 1)]
    options = LabOptions(
        time_scale=20,
        latency_ms=latency_ms,
        readings=frozenset(map(ManualReading, readings)),
        faults=tuple(map(Fault.parse, faults)),
    )
    specs = [SwitchSpec(name, model, configuration=f"sysname {name}") for name in names]
    lab = Lab(specs, [], servers=list(servers), options=options)
    with serve(lab, authorized_keys=keys) as service:
        (folder / "known_hosts").write_text(service.known_hosts())
        switches = {
            name: Switch(name, "leaf", MODELS[model], name, (), access=access_to(service, name))
            for name in names
        }
        yield Bench(lab, service, Site(folder, Plan(classes={"roce": {"priority": 4}}), switches))


def access_to(service, name):
    return Access("127.0.0.1", service.ports[name], service.username, service.password)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()
