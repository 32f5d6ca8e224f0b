"""An inventory's twin behind real SSH, and the vendor's own commands."""

from contextlib import contextmanager
from pathlib import Path

from fabric.lab.spec import options_from
from fabric.site.load import load_site
from fabric.twins.lab import running_lab


@contextmanager
def lab_of(inventory, folder, backups=None, faults=(), readings=(), time_scale=50, limit=None, **options):
    """`inventory` is a folder or a Site; `options` are the other fields of fabric.lab.spec.Options."""
    site = load_site(inventory) if isinstance(inventory, Path) else inventory
    chosen = options_from(faults, readings, time_scale=time_scale, **options)
    with running_lab(site, backups, chosen, folder, limit) as running:
        yield running


def vendor_lines(name="Leaf1", last_port=6, xoff=6):
    """The vendor's V200 example: the lines before its reboot and those after, each from the system view."""
    group = "port-group all_using"
    before = f"""sysname {name}; commit
        diffserv domain ds1; ip-dscp-inbound 24 phb af4 green; ip-dscp-inbound 25 phb cs6 green; quit
        {group}; group-member 100ge 1/0/1 to 100ge 1/0/{last_port}; quit; commit
        {group}; trust dscp; trust upstream ds1; quit; commit
        {group}; qos drr 0 4; qos queue 0 drr weight 5; qos queue 4 drr weight 65; quit; commit
        dcb pfc; priority 4; quit; {group}; dcb pfc enable mode manual; quit
        dcb pfc dscp-mapping enable slot 1; commit
        {group}; dcb pfc buffer 4 xoff dynamic {xoff}; quit; commit
        dcb pfc; dcb pfc deadlock-detect interval 10; priority 4 deadlock-detect time 10
        priority 4 deadlock-recovery time 10; priority 4 turn-off threshold 5; quit; commit
        low-latency fabric; quit; commit"""
    after = """low-latency fabric; undo qos dynamic-ecn-threshold enable; quit; commit
        ai-service; ai-ecn; ai-ecn enable; quit; quit; commit"""
    return split(before), split(after)


def vendor_sequence(name="Leaf1", last_port=6, xoff=6):
    """The whole example, from the user view and back, for `Switch.type`."""
    before, after = vendor_lines(name, last_port, xoff)
    return ["system-view", *before, "return", "save", "reboot", "system-view", *after, "return"]


def split(script):
    """Lines, from text that separates them with semicolons or newlines."""
    return [line.strip() for line in script.replace("\n", ";").split(";") if line.strip()]
