"""The change for one switch. `compile`, `diff`, `verify` and `apply` all start here."""

from dataclasses import replace

from fabric.compiler import cautions
from fabric.compiler.change import Change
from fabric.compiler.conflicts import conflicts
from fabric.compiler.readback import with_thresholds
from fabric.compiler.resolve import factory, resolve
from fabric.compiler.stages import stages_between
from fabric.qos.state import State
from fabric.site.model import Site, Switch
from fabric.vrp.reading import Reading


def plan_change(
    site: Site, switch: Switch, reading: Reading | None, *, prune: bool = False, remove: bool = False
) -> Change:
    """Without a reading, the switch is taken to be as it left the factory."""
    known = reading or Reading(factory(switch))
    running = known.state
    if reading and (refusals := tuple(cautions.refusals(switch, reading))):
        return Change(switch, running, running, findings=refusals)
    if not cautions.lists_ports(running):
        running = replace(running, interfaces={**factory(switch).interfaces, **running.interfaces})
    wanted = resolve(site, switch, running, prune=prune, remove=remove)
    running = with_thresholds(running, known.thresholds, wanted)
    if blocked := tuple(conflicts(switch, site.policies.of_switch(switch), running, wanted)):
        return Change(switch, running, wanted, findings=blocked)
    pending = _reboot_pending(known, wanted)
    return Change(
        switch,
        running,
        wanted,
        stages_between(site, switch, running, wanted, reboot_pending=pending),
        stages_between(site, switch, wanted, running),
        tuple(cautions.notes(site, switch, reading, wanted, pending, prune)) if reading else (),
    )


def _reboot_pending(reading: Reading, wanted: State) -> bool:
    """Without proof either way, a configuration that stops where the reboot belongs has not had it."""
    if not (reading.state.low_latency and wanted.low_latency):
        return False
    if reading.low_latency_active is None:
        return reading.state.dynamic_ecn and not wanted.dynamic_ecn
    return not reading.low_latency_active
