"""hwloc XML for machines of a given shape."""

from functools import cache
from itertools import count

from fabric.jobs.pinning.hwloc import read_machine

GPU, NPU, CONNECTX = "0302 [10de:20b2]", "1200 [19e5:d801]", "0207 [15b3:101b]"
CROSSED = {0: [3, 2], 1: [1, 0], 2: [7, 6], 3: [5, 4]}
SHAPES = {
    "A": {"caches": [4] * 4},
    "B": {"caches": [6] * 4},
    "C": {"caches": [4] * 6, "accelerators": CROSSED},
    "D": {"caches": [3, 3, 4, 4, 4, 4, 4, 4]},
    "E": {"caches": [8, 8, 8, 6]},
    "smt": {"caches": [4] * 2, "smt": 2},
    "no-l3": {"caches": [8], "l3": False},
    "atlas": {
        "caches": [24],
        "domains": 8,
        "accelerators": {6: [0, 1], 4: [2, 3], 0: [4, 5], 2: [6, 7]},
        "chip": NPU,
    },
    "lopsided": {"caches": [4] * 2, "domains": 2, "accelerators": {0: [0], 1: [1, 2]}},
}


def _tag(kind, cpus, inner="", index=None, nodes=()):
    def words(numbers):
        bits = sum(1 << number for number in numbers)
        return ",".join(f"0x{bits >> at & 0xFFFFFFFF:08x}" for at in range(max(numbers) // 32 * 32, -1, -32))

    sets = f'cpuset="{words(cpus)}" complete_cpuset="{words(cpus)}"'
    sets += f' nodeset="{words(nodes)}" complete_nodeset="{words(nodes)}"'
    extra = {"L3Cache": ' depth="3" cache_type="0" cache_size="33554432"'}.get(kind, "")
    extra += "" if index is None else f' os_index="{index}"'
    return f'<object type="{kind}" {sets}{extra}>{inner}</object>\n'


def _slot(number, chip):
    """An accelerator and its NIC, behind a bridge of their own."""
    bus = f"{16 + number * 8:02x}"
    return (
        f'<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{bus}-{bus}]">'
        f'<object type="PCIDev" pci_busid="0000:{bus}:00.0" pci_type="{chip} [0000:0000] 01"/>'
        f'<object type="PCIDev" pci_busid="0000:{bus}:01.0" pci_type="{CONNECTX} [0000:0000] 01">'
        f'<object type="OSDev" name="mlx5_{number}" osdev_type="3"/></object></object>\n'
    )


def machine_xml(caches, domains=4, smt=1, l3=True, accelerators=None, chip=GPU):
    """Two sockets. `caches` lists the cores of each L3 in one NUMA domain."""
    total, numbers = sum(caches) * domains, count()

    def joined(kind, parts, nodes, index=None, before="", after=""):
        cpus = [cpu for part, _ in parts for cpu in part]
        inner = "".join(xml for _, xml in parts)
        before = before and _tag(before, cpus, "", nodes[0], nodes)
        return cpus, _tag(kind, cpus, before + inner + after, index, nodes) if kind else inner

    def core(node):
        number = next(numbers)
        cpus = [number + total * thread for thread in range(smt)]
        return joined("Core", [([cpu], _tag("PU", [cpu], "", cpu, [node])) for cpu in cpus], [node], number)

    def domain(node):
        parts = [joined(l3 and "L3Cache", [core(node) for _ in range(size)], [node]) for size in caches]
        slots = "".join(_slot(number, chip) for number in (accelerators or {}).get(node, ()))
        return joined("Group", parts, [node], before="NUMANode", after=slots)

    halves = range(domains // 2), range(domains // 2, domains)
    packages = [
        joined("Package", [domain(node) for node in half], half, at) for at, half in enumerate(halves)
    ]
    _, root = joined("Machine", packages, range(domains), 0)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n{root}</topology>\n'


@cache
def _xml_of(name):
    return machine_xml(**SHAPES[name])


def write_machine(folder, name):
    path = folder / f"{name}.xml"
    path.write_text(_xml_of(name))
    return path


def make_machine(folder, name):
    return read_machine(write_machine(folder, name))
