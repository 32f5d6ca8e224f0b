"""A configured fabric in the lab, read without sockets."""

import re
from dataclasses import replace

from fabric.checks.verify import examine
from fabric.compiler.planner import plan_change
from fabric.lab.spec import options_from
from fabric.site.clos import Clos, clos_files
from fabric.twins.lab import build_lab
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, Snapshot, commands_for
from tests.support.sites import MODELS, make_site


def clos_site(folder, dialect="V200", leaves=4, spines=2, servers=2, **files):
    clos = clos_files(Clos(leaves, spines, servers, MODELS[dialect], MODELS[dialect]))
    return make_site(folder, **{name.partition(".")[0]: text for name, text in clos.items()}, **files)


def apply_plan(lab, site):
    for switch in site.switches.values():
        for stage in plan_change(site, switch, None).stages:
            if not stage.when:
                lab.switches[switch.name].type(stage.commands)


class Fabric:
    def __init__(self, site, readings=(), configured=True):
        self.site = site
        self.lab = build_lab(site, options=options_from((), readings))
        if configured:
            apply_plan(self.lab, site)
        self.lab.advance(600)

    def configure(self, host, *lines):
        self.lab.switches[host].type(["system-view", *lines, "commit", "return", "save"])

    def snapshots(self, commands=ALL_COMMANDS, hosts=None):
        found = {}
        for name in hosts or self.site.switches:
            terminal = self.lab.switches[name].terminal()
            terminal.send("screen-length 0 temporary")
            outputs, taken = {}, {}
            for command in commands_for(self.site.switches[name], commands):
                outputs[command], taken[command] = terminal.send(command).text, self.lab.timeline.now()
            terminal.close()
            found[name] = Snapshot(name, outputs, taken)
        return found

    def samples(self, seconds=30):
        """The later snapshots and the earlier ones, as `examine` takes them."""
        earlier = self.snapshots(COUNTER_COMMANDS)
        self.lab.advance(seconds)
        return self.snapshots(), earlier

    def diagnose(self, seconds=30):
        return examine(self.site, *self.samples(seconds))


def edited(snapshots, host, command, pattern, replacement, count=1):
    """With one reply changed by a regular expression; a replacement of None removes the reply."""
    outputs = dict(snapshots[host].outputs)
    form = next(form for form in (command, f"{command} slot 1") if form in outputs)
    if replacement is None:
        del outputs[form]
    else:
        outputs[form], changes = re.subn(pattern, replacement, outputs[form], count=count, flags=re.MULTILINE)
        assert changes, f"{pattern} is not in {outputs[form]}"
    return snapshots | {host: replace(snapshots[host], outputs=outputs)}


def summary(verdict):
    """Each finding above `info`: its code, its severity and its first place."""
    return {
        (found.code, found.severity, str(found.where[0]))
        for found in verdict.findings
        if found.severity != "info"
    }
