"""The vendor's procedure for the example fabric, as the settings that it makes."""


def vendor_commits(name, last_port, xoff):
    """A list of lines for each commit. The switch reboots after the eighth."""
    group = "port-group all_using"
    return [
        [f"sysname {name}"],
        [
            *(
                "diffserv domain ds1",
                "ip-dscp-inbound 24 phb af4 green",
                "ip-dscp-inbound 25 phb cs6 green",
                "quit",
            ),
            *(group, f"group-member 100ge 1/0/1 to 100ge 1/0/{last_port}", "quit"),
        ],
        [group, "trust dscp", "trust upstream ds1", "quit"],
        [group, "qos drr 0 4", "qos queue 0 drr weight 5", "qos queue 4 drr weight 65", "quit"],
        [
            *("dcb pfc", "priority 4", "quit", group, "dcb pfc enable mode manual", "quit"),
            "dcb pfc dscp-mapping enable slot 1",
        ],
        [group, f"dcb pfc buffer 4 xoff dynamic {xoff}", "quit"],
        [
            *("dcb pfc", "dcb pfc deadlock-detect interval 10", "priority 4 deadlock-detect time 10"),
            *("priority 4 deadlock-recovery time 10", "priority 4 turn-off threshold 5", "quit"),
        ],
        ["low-latency fabric", "quit"],
        ["low-latency fabric", "undo qos dynamic-ecn-threshold enable", "quit"],
        ["ai-service", "ai-ecn", "ai-ecn enable", "quit", "quit"],
    ]


EXAMPLE_SWITCHES = {"Spine1": (9, 5), "Leaf1": (6, 6), "Leaf2": (6, 6), "Leaf3": (6, 6)}
