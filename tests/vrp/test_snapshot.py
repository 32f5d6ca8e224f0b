import pytest

from fabric.errors import InputError, UnknownError
from fabric.findings import Finding, Place
from fabric.site.units import Size
from fabric.vrp import commands as show
from fabric.vrp.snapshot import Snapshot, read_snapshots, reading_of, write_snapshots

CONFIGURATION = """\
!Software Version V200R019C10SPC800
#
sysname Leaf1
#
low-latency fabric
#
aaa
 local-user ops password irreversible-cipher $1c$S3CRET$
#
interface 100GE1/0/1
 trust dscp
 qos drr 0 4
#
return
"""
VERSION = """\
Huawei Versatile Routing Platform Software
VRP (R) software, Version 8.191 (CE8861EI V200R019C10SPC800)
HUAWEI CE8861-4C-EI uptime is 0 day, 1 hour, 0 minute

CE8861-4C-EI(Master) 1 : uptime is  0 day, 1 hour, 0 minute
        StartupTime 2024/05/06   12:00:00+08:00
CE8861-4C-EI version information
"""
PAGER = "  ---- More ----\x1b[16D                \x1b[16D"
MODEL = "CE8861-4C-EI"


def commented(mark):
    return "".join(f"{mark} {line}\n" for line in VERSION.splitlines() if "uptime" not in line)


def read_one(folder, host="Leaf1"):
    return reading_of(read_snapshots(folder, [host])[host])


@pytest.mark.parametrize(
    ("name", "text", "model"),
    [
        ("Leaf1.cfg", CONFIGURATION, None),
        ("Leaf1", commented("#") + CONFIGURATION, MODEL),
        ("leaf1", "!RANCID-CONTENT-TYPE: huawei\n!\n" + commented("!") + CONFIGURATION, MODEL),
        ("Leaf1.txt", CONFIGURATION.replace(" qos", PAGER + " qos").replace("\n", "\r\n"), None),
        ("Leaf1.txt", f"<Leaf1>display current-configuration\n{CONFIGURATION}<Leaf1>", None),
        ("Leaf1.txt", f"{CONFIGURATION}<Leaf1>quit\n", None),
        (
            "Leaf1.txt",
            f"Info: hello\n<Leaf1>wrong\nError: Unrecognized command\n<Leaf1>dis ver\n{VERSION}"
            f"[~Leaf1]dis cur | no-more\n{CONFIGURATION}[~Leaf1]",
            MODEL,
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_backups_as_tools_leave_them(tmp_path, name, text, model, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    reading = read_one(tmp_path)
    assert reading.state == reading_of(Snapshot("Leaf1", {show.CONFIGURATION: CONFIGURATION})).state
    assert reading.state.interfaces["100GE1/0/1"].queues[4].scheduling == "drr"
    assert (reading.model, reading.release) == (model, "V200R019C10SPC800")
    assert read_snapshots(tmp_path, ["Leaf1"])["Leaf1"].is_backup


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"Leaf1.cfg": ""},
        {"Leaf1.cfg": CONFIGURATION.removesuffix("return\n")},
        {"Leaf1.cfg": "Error: The system is busy in building configuration.\n"},
        {"Leaf1.cfg": CONFIGURATION, "Leaf1.txt": CONFIGURATION.replace("0 4", "0")},
        {"Leaf1/display_version.txt": VERSION},
        {"Leaf1.cfg": CONFIGURATION, "Leaf1/display_version.txt": "Error: No permission"},
        {"Leaf1/display_current-configuration.txt": CONFIGURATION, "Leaf1/snapshot.json": '{"version": 2}'},
    ],
)
def test_what_cannot_be_read_is_unknown(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(UnknownError) as caught:
        read_one(tmp_path)
    assert [(found.severity, found.where) for found in caught.value.findings] == [
        ("unknown", (Place("Leaf1"),))
    ]


def test_a_missing_folder_is_wrong_usage(tmp_path):
    with pytest.raises(InputError, match="cannot read the folder"):
        read_snapshots(tmp_path / "absent")


def test_every_host_is_found(tmp_path):
    for name in ("a.cfg", "b.pod1.example", "c.txt", ".hidden", "README.md", "router.db"):
        (tmp_path / name).write_text(CONFIGURATION)
    (tmp_path / "other").mkdir()
    write_snapshots(tmp_path, [Snapshot("../d", {show.CONFIGURATION: CONFIGURATION})])
    assert sorted(read_snapshots(tmp_path)) == ["../d", "a", "b.pod1.example", "c"]
    assert not (tmp_path.parent / "d").exists()


def test_a_snapshot_comes_back_without_its_secrets(tmp_path):
    outputs = {show.CONFIGURATION: CONFIGURATION, f"{show.PFC} interface 100GE1/0/1": "table"}
    write_snapshots(tmp_path, {"Leaf1": Snapshot("Leaf1", outputs, {show.CONFIGURATION: 12.5})})
    assert "S3CRET" not in (tmp_path / "Leaf1" / "display_current-configuration.txt").read_text()
    again = read_snapshots(tmp_path)["Leaf1"]
    assert (set(again.outputs), again.taken) == (set(outputs), {show.CONFIGURATION: 12.5})
    assert again.rows(show.PFC, str.split) == ["table"]
    assert reading_of(again) == reading_of(Snapshot("Leaf1", outputs))


def test_a_failure_replaces_the_older_replies(tmp_path):
    failure = Finding("unreachable", "unknown", "no answer", "check the cable", (Place("Leaf1"),))
    write_snapshots(tmp_path, [Snapshot("Leaf1", {show.CONFIGURATION: CONFIGURATION})])
    write_snapshots(tmp_path, [Snapshot("Leaf1", failure=failure)])
    again = read_snapshots(tmp_path)["Leaf1"]
    assert (again.failure, dict(again.outputs)) == (failure, {})


def test_thresholds_come_from_the_display():
    table = "Interface Queue Xon Xoff\n100GE1/0/1 4 100(K) 125(K)\n"
    reading = reading_of(Snapshot("Leaf1", {show.CONFIGURATION: CONFIGURATION, show.PFC_BUFFER: table}))
    assert reading.thresholds == {("100GE1/0/1", 4): Size(128000, "bytes")}


def commit(kind, time):
    return {show.COMMITS: f"1) CommitId: 1000000009\n  Type: {kind}\n  TimeStamp: 2024-05-06 {time}\n"}


@pytest.mark.parametrize(
    ("outputs", "active"),
    [
        ({}, None),
        (commit("CLI", "11:59:00"), True),
        (commit("RESTORE", "12:01:00"), True),
        (commit("CLI", "12:30:00"), None),
        ({show.COMMITS: "Error: No permission to run the command."}, None),
        (
            {show.CONFIGURATION: "!Last configuration was updated at 2024-05-06 11:00:00\n" + CONFIGURATION},
            True,
        ),
        (
            commit("CLI", "11:59:00")
            | {show.CONFIGURATION: "configuration checkpoint auto-save disable\n" + CONFIGURATION},
            None,
        ),
        ({show.UNSAVED: "Warning: not the same as\n+ low-latency fabric\n"}, False),
    ],
)
def test_low_latency_is_proved_only_by_a_later_boot(outputs, active):
    snapshot = Snapshot("Leaf1", {show.CONFIGURATION: CONFIGURATION, show.VERSION: VERSION, **outputs})
    assert reading_of(snapshot).low_latency_active is active


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_snapshot_that_an_editor_saved_again(tmp_path, encoding, newline):
    outputs = {show.VERSION: f"{VERSION}机房一\n"}
    write_snapshots(tmp_path, [Snapshot("Leaf1", outputs, {show.VERSION: 5.0})])
    for path in (tmp_path / "Leaf1").iterdir():
        path.write_text(path.read_text("utf-8"), encoding=encoding, newline=newline)
    snapshot = read_snapshots(tmp_path)["Leaf1"]
    assert (dict(snapshot.outputs), snapshot.taken) == (outputs, {show.VERSION: 5.0})
