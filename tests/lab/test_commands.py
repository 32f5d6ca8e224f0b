"""What each dialect takes, refuses and prints."""

import random

import pytest

from fabric.errors import InputError
from fabric.lab.errors import Refused
from fabric.lab.models import MODELS
from fabric.lab.network import Lab, lone_switch
from fabric.lab.spec import SwitchSpec
from tests.support.lab import split, vendor_sequence

V200, A, B = "CE8850-64CQ-EI", "CE8851-32CQ8DQ-P", "CE8855-32CQ4BQ"
PORT = "interface 100GE1/0/1"
POOL = "qos buffer headroom-pool size 4 mbytes slot 1"
WRED = f"drop-profile d; quit; {PORT}; qos queue 4 wred d"
AI = "ai-service; ai-ecn; ai-ecn enable"


def configured(model, script, *readings):
    switch = lone_switch(model, ["100GE1/0/1"], readings=readings)
    switch.type(["system-view", *split(script), "commit", "return"])
    return switch


def added(model, script, *readings):
    """The lines that the script adds to a factory switch's configuration."""
    factory = lone_switch(model, readings=readings).configuration().splitlines()
    return [
        line
        for line in configured(model, script, *readings).configuration().splitlines()
        if line not in factory
    ]


@pytest.mark.parametrize(
    ("model", "script", "reason"),
    [
        (V200, "qos drr 0 4", "Unrecognized"),
        (V200, f"{PORT}; qos drr 0 8", "Wrong parameter"),
        (V200, f"{PORT}; qos drr", "Incomplete"),
        (V200, f"{PORT}; qos queue 4 drr weight 65", "not in DRR"),
        (V200, f"{PORT}; qos drr 4; qos queue 4 drr weight 101", "Wrong parameter"),
        (V200, f"{PORT}; qos drr 4; undo qos queue 4 drr weight 65", "Too many"),
        (V200, f"{PORT}; undo trust dscp", "Unrecognized"),
        (V200, f"{PORT}; trust upstream ds1", "does not exist"),
        (V200, f"{PORT}; undo dcb pfc dscp-mapping enable slot 1", "Unrecognized"),
        (V200, f"diffserv domain d; {PORT}; trust upstream d; quit; undo diffserv domain d", "in use"),
        (V200, "diffserv domain no", "Wrong parameter"),
        (V200, "interface 100GE1/0/65", "Wrong parameter"),
        (V200, "dcb pfc dscp-mapping enable slot 2", "Wrong parameter"),
        (V200, "dcb pfc deadlock-detect interval 100", "Incomplete|Too many"),
        (V200, "dcb pfc; dcb pfc deadlock-detect interval 50", "Wrong parameter"),
        (V200, "dcb pfc; priority 4 turn-off threshold 5", "not enabled"),
        (V200, "dcb pfc; priority 4; priority 4 turn-off threshold 5; undo priority 4", "Restore"),
        (V200, "dcb pfc; priority 3 to 4", "Wrong parameter"),
        (V200, f"low-latency fabric; quit; {AI}", "dynamic ECN"),
        (V200, f"{AI}; assign queue 4", "Unrecognized"),
        (V200, "port-group pg; group-member 100GE1/0/5 to 100GE1/0/2", "greater"),
        (V200, "port-group pg; group-member " + " ".join(f"100GE1/0/{n}" for n in range(1, 12)), "Too many"),
        (V200, "interface range 100GE1/0/1 to 100GE1/0/49", "48"),
        (V200, "port-group all", "Wrong parameter"),
        (V200, f"{PORT}; qos queue 4 ecn", "drop profile"),
        (V200, f"{WRED}; qos queue 4 ecn; undo qos queue 4 wred", "Disable ECN"),
        (V200, f"{WRED}; quit; undo drop-profile d", "in use"),
        (V200, "d", "Incomplete"),
        (V200, f"{PORT}; qos queue 4 e now", "Too many"),
        (A, "dcb pfc dscp-mapping enable slot 1", "Too many"),
        (A, "low-latency fabric", "Unrecognized"),
        (A, "dcb pfc; priority 6", "Wrong parameter"),
        (A, "dcb pfc; priority 1 2 4 5", "maximum"),
        (A, "dcb pfc; priority 3 deadlock-detect time 5", "Wrong parameter"),
        (A, f"{PORT}; dcb pfc buffer 4 xoff dynamic 5", "Unrecognized"),
        (A, f"{PORT}; dcb pfc buffer 4 xon static 9 kbytes xoff static 8 kbytes", "exceed"),
        (A, f"{PORT}; undo dcb pfc buffer 4", "Incomplete"),
        (
            A,
            f"{PORT}; dcb pfc buffer 4 xon dynamic 3 xoff dynamic 4; "
            "undo dcb pfc buffer 4 xon dynamic 3 xoff dynamic 5",
            "not the configured",
        ),
        (A, POOL, "Wrong parameter"),
        (B, f"{PORT}; dcb pfc enable mode manual", "headroom pool"),
        (B, f"{POOL}; {PORT}; dcb pfc enable; quit; undo qos buffer headroom-pool slot 1", "Disable PFC"),
        (B, f"{POOL}; {PORT}; flow-control; dcb pfc enable", "flow control"),
        (B, f"{POOL}; {PORT}; dcb pfc enable mode auto", "DCBX"),
        (B, f"{PORT}; dcb pfc buffer 4 xoff dynamic 0", "Wrong parameter"),
        (B, f"{PORT}; dcb pfc buffer 4 xoff static 6 xon offset 6", "below"),
        (B, f"{PORT}; undo portswitch; trust dscp", "Layer 3"),
        (B, f"interface Eth-Trunk 1; {PORT}; eth-trunk 1; trust dscp", "member"),
        (B, "interface Eth-Trunk1; qos drr 0 4", "Unrecognized"),
        (B, "dcb pfc one; dcb pfc two", "maximum"),
        (B, "dcb pfc; priority 3 turn-off threshold 5; undo priority 3 turn-off threshold", "Incomplete"),
        (B, "; ".join(f"diffserv domain d{n}" for n in range(8)), "maximum"),
        (
            B,
            "drop-profile d; ecn buffer-size low-limit 7 high-limit 9000 discard-percentage 5",
            "Wrong parameter",
        ),
        (A, f"{WRED}; dcb pfc enable; {AI}; assign queue 4", "Static ECN"),
        (A, f"{PORT}; dcb pfc enable; {AI}; assign queue 4; {WRED}", "AI ECN"),
        (A, f"{AI}; assign queue 4; {WRED}; dcb pfc enable", "AI ECN"),
        (B, f"{AI}; assign queue 3; assign queue 4; assign queue 5", "at most 2"),
        (B, "qos ecn enable", "Unrecognized"),
        ("CE6881H-48S6CQ", "dcb pfc", "Unrecognized"),
    ],
)
def test_only_the_last_line_is_refused(model, script, reason):
    *accepted, last = ["system-view", *split(script)]
    terminal = lone_switch(model).terminal()
    assert not [line for line in accepted if terminal.send(line).failed]
    before = terminal.config
    with pytest.raises(Refused, match=reason):
        terminal.execute(last, terminal.view)
    assert terminal.config == before


@pytest.mark.parametrize(
    ("model", "script", "lines"),
    [
        (V200, "int 100g 1/0/1; QOS DRR 4 3 0 1", " qos drr 0 to 1 3 to 4"),
        (V200, f"{PORT}; qos drr 0 4; qos queue 0 drr weight 5; undo qos drr 0; qos drr 0", " qos drr 0 4"),
        (V200, f"{PORT}; qos drr 0 4; qos queue 0 drr weight 5; qos pq 0", " qos drr 4"),
        (V200, f"{PORT}; qos drr 4; qos queue 4 drr weight 9; qos queue 4 drr weight 1", " qos drr 4"),
        (V200, "diffserv domain default; ip-dscp-inbound 26 phb af3", ""),
        (V200, "diffserv domain default; ip-dscp-inbound 28 phb af3", " ip-dscp-inbound 28 phb af3 green"),
        (V200, "diffserv domain default; ip-dscp-in 1 phb ef; ip-dscp-in 2 phb ef; undo ip-dscp-inbound", ""),
        (V200, "dcb pfc; priority 4; priority 5", " priority 4 5"),
        (V200, "dcb pfc; priority 4; undo priority 4", ""),
        (V200, "dcb pfc; priority 3 deadlock-d time 5; priority 3 deadlock-detect time 10", ""),
        (V200, "dcb pfc; dcb pfc deadlock-detect interval 100", " dcb pfc deadlock-detect interval 100"),
        (V200, f"{PORT}; description a; description to  B", " description to  B"),
        (V200, f"{PORT}; qos queue 2 shaping percent cir 5; undo qos queue 2 shaping; shut", " shutdown"),
        (V200, "port-group group-member 100ge 1/0/1; trust dscp", " trust dscp"),
        (
            V200,
            "port-group PG; group-member 100GE1/0/1; port-group pg; trust dscp; quit; undo port-group pg",
            " trust dscp",
        ),
        (V200, "vlan 7; description storage", "vlan 7| description storage"),
        (A, f"{PORT}; dcb pfc buffer 4 xon static 100 kbytes xoff static 125 kbytes", ""),
        (A, "dcb pfc deadlock-detect timer 200", "dcb pfc deadlock-detect timer 200"),
        (A, "dcb pfc deadlock recovery-behavior discard slot 1", ""),
        (
            B,
            "dcb pfc deadlock recovery-behavior discard slot 1",
            "dcb pfc deadlock recovery-behavior discard slot 1",
        ),
        (B, f"{PORT}; dcb pfc buffer 4 xoff dynamic 3; dcb pfc buffer 4 hdrm 256", ""),
        (
            B,
            f"{PORT}; dcb pfc buffer 4 hdrm 99; dcb pfc buffer 4 xoff static 9; undo dcb pfc buffer 4 xoff",
            " dcb pfc buffer 4 hdrm 99 kbytes",
        ),
        (B, "dcb pfc global disable", "dcb pfc global disable"),
        (B, f"{AI}; assign queue 4", "ai-service| ai-ecn|  ai-ecn enable|  assign queue 4"),
    ],
)
def test_what_is_printed(model, script, lines):
    assert "|".join(added(model, script)) == lines


@pytest.mark.parametrize(
    ("reading", "script", "lines"),
    [
        ("priority-3-survives", "dcb pfc; priority 4", " priority 3 4"),
        ("priority-3-survives", "dcb pfc; priority 4; undo priority 3", " priority 4"),
        (
            "interval-in-system-view",
            "dcb pfc; dcb pfc deadlock-detect interval 100",
            "dcb pfc deadlock-detect interval 100",
        ),
        (
            "joined-deadlock-line",
            "dcb pfc; priority 3 deadlock-detect time 5",
            " priority 3 deadlock-detect time 5 deadlock-recovery time 10",
        ),
        (
            "defaults-printed",
            "dcb pfc; priority 4",
            " priority 4| dcb pfc deadlock-detect interval 10| priority 4 deadlock-detect time 10"
            "| priority 4 deadlock-recovery time 10| priority 4 turn-off threshold 30",
        ),
    ],
)
def test_readings(reading, script, lines):
    switch = configured(V200, script, reading)
    assert "|".join(added(V200, script, reading)) == lines
    twin = lone_switch(V200, configuration=switch.configuration(), readings=[reading])
    assert twin.configuration() == switch.configuration()


@pytest.mark.parametrize(
    ("reading", "script"),
    [
        (
            "interval-in-system-view",
            "dcb pfc; dcb pfc deadlock-detect interval 10; priority 3 turn-off threshold 5",
        ),
        ("no-v200-counters", "display qos ecn statistics"),
        ("v200-layer-2-trust", f"{PORT}; undo portswitch; trust dscp"),
        (
            "deadlock-needs-shutdown",
            f"{PORT}; dcb pfc enable; dcb pfc; priority 3 turn-off threshold 5; commit; "
            "priority 3 turn-off threshold 6",
        ),
    ],
)
def test_a_reading_refuses_what_the_default_takes(reading, script):
    configured(V200, script)
    with pytest.raises(Refused):
        configured(V200, script, reading)


def test_deadlock_settings_change_on_shut_ports():
    script = (
        f"{PORT}; dcb pfc enable; dcb pfc; priority 3 turn-off threshold 5; {PORT}; shutdown; commit; dcb pfc"
    )
    switch = configured(V200, f"{script}; priority 3 turn-off threshold 6", "deadlock-needs-shutdown")
    assert "threshold 6" in switch.configuration()


def test_prompts_follow_views_and_pending_changes():
    terminal = lone_switch(V200).terminal()
    dialogue = {
        "sys": "[~HUAWEI]",
        "dcb pfc": "[~HUAWEI-dcb-pfc-default]",
        "interface 100ge 1/0/1": "[~HUAWEI-100GE1/0/1]",
        "undo shutdown": "[~HUAWEI-100GE1/0/1]",
        "sysname Leaf 1": "[*HUAWEI]",
        "commit": "[~Leaf 1]",
        "ai-service": "[*Leaf 1-ai-service]",
        "ai-ecn": "[*Leaf 1-ai-service-ai-ecn]",
        "quit": "[*Leaf 1-ai-service]",
        "return": "Warning: Uncommitted configurations found, commit them before exiting? "
        "[Y(yes)/N(no)/C(cancel)]:",
        "display version": "Error: Please choose 'YES' or 'NO' first before pressing 'Enter'. [Y/N]:",
        "n": "<Leaf 1>",
        "# a remark": "<Leaf 1>",
    }
    assert {line: terminal.send(line).prompt for line in dialogue} == dialogue
    assert "ai-service" not in terminal.switch.configuration()


def test_the_caret_counts_the_prompt():
    terminal = lone_switch(V200).terminal()
    terminal.send("system-view")
    terminal.send(PORT)
    caret, error = terminal.send("qos drrr 0 4").text.splitlines()
    assert caret.index("^") == len("[~HUAWEI-100GE1/0/1]qos ")
    assert error == "Error: Unrecognized command found at '^' position."


def test_fallback_can_be_turned_off():
    with pytest.raises(Refused, match="sysname"):
        lone_switch(V200).type(
            split("undo terminal command forward matched upper-view; sys; dcb pfc; sysname X")
        )


def test_a_group_echoes_and_reports_each_member():
    terminal = lone_switch(B, configuration=f"{PORT}\n undo portswitch", readings=["group-echo"]).terminal()
    for line in split("system-view; port-group pg; group-member 100GE1/0/1 to 100GE1/0/2"):
        terminal.send(line)
    first, error, second = terminal.send("trust dscp").text.splitlines()
    assert (first, second) == ("[*HUAWEI-100GE1/0/1]trust dscp", "[*HUAWEI-100GE1/0/2]trust dscp")
    assert error.startswith("Error:")
    assert [name for name, port in terminal.config.interfaces.items() if port.trust] == ["100GE1/0/2"]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_boots_and_names_itself(model):
    assert f"HUAWEI {model} uptime is 9 days" in lone_switch(model).type(["display version"])


def test_an_unknown_model_needs_a_dialect():
    with pytest.raises(InputError, match="CE9866"):
        lone_switch("CE9866")
    assert "interface 400GE1/0/34" in lone_switch("CE9866", ["400GE1/0/34"], dialect="V300-B").configuration()


def test_cards_stacks_lanes_and_trunks():
    ports = ["100GE1/3/8", "100GE2/1/1:2", "100GE1/3/1"]
    spec = SwitchSpec("s", ports=ports, routed=ports[:1], trunks={"Eth-Trunk7": ports[2:]})
    switch = Lab([spec]).switches["s"]
    switch.type(
        split("system-view; dcb pfc dscp-mapping enable slot 2; interface Eth-Trunk7; shutdown; commit")
    )
    rows = dict(
        line.split()[:2] for line in switch.type(["display interface brief | begin Interface"]).splitlines()
    )
    assert (rows["100GE1/3/8"], rows["100GE2/1/1:2(25GE)"], rows["100GE1/3/7"]) == ("up", "up", "down")
    assert rows["100GE1/3/1"] == rows["Eth-Trunk7"] == "*down"
    assert not {"100GE1/0/1", "100GE2/1/1"} & rows.keys()
    assert "interface 100GE1/3/8\n undo portswitch\n" in switch.configuration()


BACKUP = """\
!Software Version V300R023C00SPC600
#
sysname old
#
traffic behavior b1
 remark dscp cs4
#
ntp server disable
undo telnet server-source all-interface
#
interface 100GE1/0/1
 undo portswitch
 description << uplink >>
 rpfc queue 4 enable
 qos drr 0 to 1
 device transceiver 100GBASE-FIBER
#
bgp 65001
 peer 192.0.2.1 as-number 65002
 #
 ipv4-family unicast
  peer 192.0.2.1 enable
#
return
"""


def test_a_backup_keeps_its_foreign_lines():
    text = lone_switch(B, configuration=BACKUP).configuration()
    assert text.startswith("!Software Version V300R023C00SPC600\n")
    assert text.endswith(BACKUP[BACKUP.index("#\ntraffic behavior") :])


def test_real_configurations_lose_no_line(samples):
    for path in sorted(samples.glob("vrp/*/display_current-configuration.*")):
        text = path.read_text()
        if not text.startswith(" "):
            twin = lone_switch(V200 if "v200" in path.parts else B, configuration=text)
            wanted = {line.rstrip() for line in text.splitlines() if not line.startswith("!Last")}
            missing = wanted - set(twin.configuration().splitlines())
            default = " ip-dscp-inbound 24 phb af3 green"
            assert {line for line in missing if not line.startswith("!")} <= {default}, path.name


def test_ai_ecn_waits_for_the_reboot():
    show = ["display ai-ecn calculated state interface 100ge 1/0/1"]
    switch = lone_switch(ports=["100GE1/0/1"])
    switch.type(line for line in vendor_sequence() if line != "reboot")
    assert "*4" not in switch.type(show)
    switch.type(["save", "reboot"])
    assert "*4" in switch.type(show)


@pytest.mark.parametrize("model", [V200, A, B])
def test_any_typing_gets_a_reply_and_what_is_printed_loads_again(model):
    dice = random.Random(model)
    switch = lone_switch(model, ["100GE1/0/1"])
    values = {
        "PORT": "100GE1/0/1",
        "PORTS": "100GE1/0/2",
        "WORD": "x",
        "TEXT": "x",
        "NUMBERS": "4",
        "QUEUES": "4",
    }
    terminal = switch.terminal()
    for _ in range(1000):
        switch.lab.advance(6)
        terminal = switch.terminal() if terminal.closed else terminal
        line = ""
        while (word := dice.choice(terminal.next_words(line) or ["<cr>"])) != "<cr>" and len(line) < 200:
            bounds = word[8:-1].split("-") if word.startswith("INTEGER") else None
            line += f"{dice.choice(bounds) if bounds else values.get(word, word)} "
        if terminal.send(line).asks:
            while terminal.send("y").asks:
                pass
    text = switch.text(terminal.config)
    twin = lone_switch(model, configuration=f"!Software Version V\n{text}")
    assert sorted(twin.text(twin.running).split("\n")) == sorted(text.split("\n"))
