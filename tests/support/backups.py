"""Backups typed by hand, in the layout that a switch prints."""

V200 = ("V200R005C10SPC800", "CE8850-64CQ-EI")
V300_A = ("V300R020C10SPC600", "CE8851-32CQ8DQ-P")
V300_B = ("V300R023C00SPC500", "CE8855-32CQ4BQ")

DOMAIN = "diffserv domain ds1\n ip-dscp-inbound 24 phb af4 green\n#\n"
PRIORITY_4 = "dcb pfc\n priority 4\n#\n"
MAPPING = "dcb pfc dscp-mapping enable slot 1\n"
POOL = "qos buffer headroom-pool size 4 mbytes slot 1\n"
SYSTEM = DOMAIN + PRIORITY_4 + MAPPING

TRUST = " trust dscp\n trust upstream ds1\n"
SHARES = " qos drr 0 4\n qos queue 0 drr weight 5\n qos queue 4 drr weight 65\n"
PFC = " dcb pfc enable mode manual\n"
LOSSLESS = TRUST + SHARES + PFC


def on_ports(lines, last=4):
    return dict.fromkeys(range(1, last + 1), lines)


def configuration(system, ports, box=V200, name="Leaf1"):
    """`ports` holds the lines of each interface; a number stands for one of 100GE1/0/1 to 24."""
    release, model = box
    blocks = (
        f"interface {f'100GE1/0/{port}' if isinstance(port, int) else port}\n{lines}#\n"
        for port, lines in (on_ports("", 24) | ports).items()
    )
    head = f"!Software Version {release}\n#\nsysname {name}\n#\ndevice board 1 board-type {model}\n#\n"
    return f"{head}drop-profile default\n#\ndiffserv domain default\n#\n{system}#\n{''.join(blocks)}return\n"
