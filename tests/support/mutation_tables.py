"""What the mutation sweep changes, and the changes that need no finding."""

OPPOSITES = {
    "up": ("down", "*down"),
    "UP": ("ERROR DOWN(link-flap)",),
    "RS-FEC": ("NONE",),
    "no": ("yes",),
    "dscp": ("8021p outer",),
    "manual": ("auto",),
    "enable": ("disable",),
    "enabled": ("disabled",),
    "ds1": ("default", "none"),
    "ROCE": ("default",),
    "af4": ("af1",),
    "cs6": ("af4", "be"),
    "green": ("red",),
    "drr": ("lpq",),
    "LinkUp": ("TurnOff", "ErrorDown"),
    "ENABLE(M)": ("FAILED(A)",),
    "same": ("different",),
    "Leaf1": ("Leaf2",),
    "gpu01": ("gpu02",),
    "Spine1": ("Spine2",),
}


def policy(action, match="if-match dscp cs3"):
    """RoCE, whose DSCP is 24, meets an action."""
    return (
        f"traffic classifier C type or; {match};traffic behavior B; {action};"
        "traffic policy P; classifier C behavior B precedence 5"
    )


_INBOUND = "traffic-policy P inbound"
_ROCE_ACL = "acl number 3000; rule 5 {} udp destination-port eq 4791"
_ACTIONS = (
    *("remark local-precedence af1", "remark dscp default", "remark 8021p 0", "car cir 1000000 kbps", "deny"),
    *("redirect interface 100GE1/0/2", "statistics enable", "permit"),
)
_MATCHES = ("any", "ipv6 dscp cs3", "8021p 4", "vlan 10", "ecn 3", "rocev2 opcode 1", "dscp af11")
_ON_A_PORT = (
    *("qos lr cir 10000000 kbps outbound", "qos queue 4 shaping cir 10000000 kbps pir 10000000 kbps"),
    *("dcb compliance intel-oui", "qos burst-mode enhanced", "flow-control", "flow-control input"),
    *("jumboframe enable 1600", "abs-pfc enable ABS", "mice-elephant-flow enable", "shutdown"),
    "qos phb marking dscp enable",
)
_ON_THE_SWITCH = (
    "dcb pfc SPARE; priority 3",
    "dcb pfc uplink group UP; adjust original-dscp 24 to priority 0 dscp 0; group-member interface PORT",
    "qos car LIMIT cir 1000000 kbps",
    policy("deny"),
    f"{policy('deny')};traffic-policy P global inbound",
    f"{policy('deny')};traffic-policy P global slot 1 outbound",
    f"{policy('deny')};qos group G; group-member interface PORT; {_INBOUND}",
    f"{policy('deny')};vlan 1; {_INBOUND}",
    f"{policy('deny')};interface Vlanif1; {_INBOUND}",
    "interface PORT.1; dot1q termination vid 10",
    "dcb ets-profile ETS; priority-group 0 drr weight 1",
    *("qos burst-mode enhanced", "qos burst-mode shared", "qos burst-mode extreme slot 1"),
    *("assign forward mode cut-through", "qos hpc enhanced", "dcb pfc global disable"),
    "ai-service; buffer optimization mode long-distance",
    *(
        f"load-balance ecmp; {line}"
        for line in (
            *("ip src-ip dst-ip", "hashmode 2", "hashmode underlay 1", "ecmp seed 7", "ecmp underlay seed 7"),
            *("ecmp underlay universal-id 3", "ecmp mode spray", "ecmp mode fixed", "ecmp mode eligible"),
            "ecmp mode eligible flowlet-gap-time 16",
        )
    ),
    "rail-group R; group-member interface PORT",
    "load-balance ecmp rail-group enable",
    "flow-matrix; ip source 192.0.2.1 destination 192.0.2.2 flow-rail PORT",
    "bgp 65001; ipv4-family unicast;  maximum load-balancing 1",
)

# Lines for a port, and lines for the system view.
ADDED = (
    *((line, "") for line in _ON_A_PORT),
    *(("", lines) for lines in _ON_THE_SWITCH),
    *((_INBOUND, policy(action)) for action in _ACTIONS),
    *((_INBOUND, policy("deny", f"if-match {match}")) for match in _MATCHES),
    ("traffic-policy P outbound", policy("remark dscp default")),
    (_INBOUND, f"{_ROCE_ACL.format('permit')};{policy('deny', 'if-match acl 3000')}"),
    (_INBOUND, f"{_ROCE_ACL.format('deny')};{policy('permit', 'if-match acl 3000')}"),
    ("traffic-filter acl 3000 inbound", _ROCE_ACL.format("deny")),
    ("qos car inbound LIMIT", "qos car LIMIT cir 1000000 kbps"),
    ("dcb ets enable ETS", "dcb ets-profile ETS; priority-group 0 drr weight 1"),
)

# A pattern on the mutant's name, and why such a change needs no finding.
HARMLESS = (
    (
        r"^(remove|alter) \| (aaa|stelnet|ssh|user-interface|interface (MEth|NULL)|lldp)",
        "management access and LLDP carry no RoCE; a cable that LLDP does not show is not evaluated",
    ),
    (
        r"^remove \| (drop-profile default|diffserv domain default|dcb pfc)$",
        "an empty default block, which exists whether it is printed or not",
    ),
    (
        r"^(remove|alter) \| (dcb pfc ROCE > priority 4 turn-off|qos buffer headroom-pool size)"
        r"|xoff dynamic 6 \| 6 to 7$",
        "a setting that the plan keeps, at another value that the rules accept",
    ),
    (
        r"^(remove|alter) \|.* > dcb pfc buffer 4 xoff dynamic 6( \| 4 to \d)? => not evaluated$",
        "a kept xoff returns to V200's default, which is not published: the report says so",
    ),
    (
        r"^add \| \S+ \|  \| (dcb pfc SPARE|qos car|dcb ets-profile|traffic classifier.* precedence 5$)",
        "a profile, policer or policy that is applied nowhere",
    ),
    (
        r"^add .*(dscp cs3;traffic behavior B; (statistics enable|permit);|if-match dscp af11)",
        "a policy that only counts or permits RoCE, or matches other traffic",
    ),
    (
        r"^add .*load-balance ecmp; (hashmode|ecmp (underlay|seed|mode fixed|mode eligible$))",
        "another hash for the same paths; `uplink-imbalance` judges the result",
    ),
    (
        r"^display (version|configuration commit list verbose) \|"
        r"|remove (AI-ECN Model Version|Mode :|Chip|Last dropping)|\| (Slot|Chip|Last dropping time) \|"
        r"|\| (Info|Mode|AI-ECN Model Version|Exptime\(s\)|model|Actived|time) \|",
        "banners, dates, labels and wording, or one of several mentions of the model",
    ),
    (
        r"^display lldp neighbor brief .*=> not evaluated$",
        "a neighbour need not send LLDP, nor its true names: the report says that the cable is unproved",
    ),
    (
        r"^display dcb pfc buffer \| queue 4 \| (Guaranteed|Xon-Offset) \| \S+ to 0\b.*=> note$",
        "an unset size off its default, at which PFC still works: a note says so",
    ),
    (
        r"^display (qos queue statistics slot 1|qos ecn threshold|ai-ecn calculated state)"
        r" \| queue 0 \| (?!remove|Queue)",
        "traffic, drops and thresholds of a lossy queue",
    ),
    (
        r"^display qos ecn threshold under AI ECN \||^display dcb \|.* \| (ETS|App)",
        "ETS and AI ECN are judged from the configuration and from `display ai-ecn`",
    ),
    (
        r"\| CIR/PIR",
        "shaping is judged from the configuration only; the limits in the queue statistics are not read",
    ),
    (
        r"\| (InUti|OutUti|Pass Rate(, second line)?|Passed|(Dropped|Drop Rate), second line) \|"
        r"|ReceivedRate.* to 0$"
        r"|ingress-statistics \| any queue \| (remove 0 +0$|(remove )?WRED drop)",
        "load, drops and pauses are judged by other figures of the same row or table",
    ),
    (
        r"\| (Low-Threshold|Xon|Xon-Lowest|Xon-Offset|Guaranteed) \| \S+ to 0\b|\| Queue Size \| 0 to 9",
        "earlier marking, no xon floor or offset, a shared buffer alone or a passing queue depth: none drops",
    ),
    (
        r"\| (PHY|Protocol) \| up to nothing$",
        "the vendor prints a blank protocol for a healthy port",
    ),
    (
        r"^display interface \| (ifindex|Line protocol|PVID|TPID|Internet protocol|Port Mode|Port Split|Speed"
        r"|Loopback|Duplex|Negotiation|\w+ Flow-control|Mdi|Record time|\w+ bandwidth)",
        "a port's settings and speed are judged from the configuration and the brief table",
    ),
    (
        r"^display interface \| (seconds|Input \||Output \||\w+cast|Jumbo|Discard|Frames|Pause|Ignoreds"
        r"|Buffers Purged|Jabbers|Fragments|Runts|DropEvents|Alignments|Symbols)",
        "traffic, pauses and drops are judged by queue, and the rarer errors by `Total Error`",
    ),
    (
        r"^display interface (transceiver verbose )?\| (Fec|remove the port).*=> not evaluated$",
        "a port need not print its FEC, nor hold a module: the report says so",
    ),
    (
        r"transceiver verbose \| (Transceiver Type|Connector|Wavelength|Transfer|Digital|Vendor|Manu)",
        "a module's make",
    ),
    (
        r"transceiver verbose \| (Temperature|Voltage|Bias)",
        "a module's temperature, voltage and bias are judged only by the alarms that they raise",
    ),
    (
        r"transceiver verbose \| (Current .* to -?0\.|Default .* to -?9000|Default TX Power Low .* to -0\.)",
        "other light, or other limits, with the light still well within them",
    ),
    (
        r"^add .*dcb pfc uplink group.*=> note$",
        "deadlock prevention drops only what bounces, on purpose; a note says so",
    ),
)
