"""Backups and terminal logs, in the forms that tools and people leave them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.errors import UnknownError
from fabric.vrp import commands as show
from fabric.vrp.backups import read_backup
from fabric.vrp.snapshot import Snapshot, read_snapshots, reading_of
from fabric.vrp.terminal_log import exchanges

CONFIGURATION = """\
!Software Version V300R023C00SPC500
#
sysname Leaf1
#
dcb pfc global disable
#
dcb pfc
 priority 4
#
interface 100GE1/0/1
 description <Spine1>display side
 trust dscp
 dcb pfc enable mode manual
#
return
"""
PFC = "Interface  Queue  Received  Transmitted  DeadlockNum\n100GE1/0/1  4  0  0  17\n"
LOG = f"<Leaf1>display current-configuration\n{CONFIGURATION}"
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def reading(text):
    return reading_of(Snapshot("Leaf1", read_backup(text).outputs))


@st.composite
def abbreviated(draw, command):
    words = [word[: draw(st.integers(min(3, len(word)), len(word)))] for word in command.split()]
    typed = draw(st.sampled_from([" ", "  "])).join(words) + draw(st.sampled_from(["", " ", " | no-more"]))
    return draw(st.sampled_from([str.lower, str.upper]))(typed)


@seeded
@given(
    name=st.sampled_from(["Leaf1", "pod-1.leaf/2", "SSH Server"]),
    prompt=st.sampled_from(
        ["<{}>", "<{}> ", "[~{}]", "[*{}-100GE1/0/1]", "[{}]", "[12:00:01] <{}>", "12:00:01 [~{}]", "  <{}>"]
    ),
    typed=st.tuples(abbreviated(show.CONFIGURATION), abbreviated(show.PFC)),
    order=st.permutations([0, 1]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_a_log_gives_each_display(name, prompt, typed, order, newline):
    parts = (f"{prompt.format(name)}{typed[each]}\n{(CONFIGURATION, PFC)[each]}" for each in order)
    log = f"Info: welcome\n<{name}>screen-length 0 temporary\n{''.join(parts)}<{name}>"
    assert read_backup(log.replace("\n", newline)) == ({show.CONFIGURATION: CONFIGURATION, show.PFC: PFC}, ())


def test_a_log_is_split_by_switch_and_in_order():
    log = "<a>dis dcb pfc int 100g 1/0/2\none\n[~a-dcb]dis qos queue stat sl 2\n<a-b>dis dcb pfc b\n<a>q\n"
    assert [(each.host, each.command, each.line) for each in exchanges(log)[1:]] == [
        ("a", f"{show.PFC} interface 100GE1/0/2", 1),
        ("a", f"{show.QUEUES} slot 2", 3),
        ("a-b", show.PFC_BUFFER, 4),
        ("a", None, 5),
    ]


@pytest.mark.parametrize("words", ["  ---- More ----", "  ", ""])
@pytest.mark.parametrize("width", [16, 42])
@pytest.mark.parametrize("move", ["\x1b[{}D", "^[[{}D", "[{}D", "\b", "\r", ""])
def test_no_line_is_lost_to_a_pager(words, width, move):
    left = move * width if move == "\b" else move.format(width)
    lines = CONFIGURATION.splitlines(keepends=True)
    for index in range(1, len(lines)):
        paged = "".join([*lines[:index], words, left, " " * width, left, *lines[index:]])
        assert read_backup(paged).outputs == {show.CONFIGURATION: CONFIGURATION}


@pytest.mark.parametrize("mark", ["#", "!", "# "])
@pytest.mark.parametrize("model", ["CE8850-64CQ-EI", "CE6866-48S8CQ-P"])
def test_rancid_names_the_model(mark, model):
    header = ("RANCID-CONTENT-TYPE: vrp", "", f"Chassis type: {model}", "Patch Version: V200R019SPH010", "")
    found = reading("".join(f"{mark}{line}\n" for line in header) + CONFIGURATION)
    assert (found.model, found.release) == (model, "V300R023C00SPC500")


def test_defaults_are_not_settings_but_what_is_set_under_them_is():
    marked = CONFIGURATION.replace("dcb pfc\n", "~dcb pfc\n ~priority 3\n").replace(
        " trust", " ~shutdown\n trust"
    )
    log = "<Leaf1>dis cur include-default\n" + marked.replace("return", "~low-latency fabric\nreturn")
    assert read_backup(log).outputs == {show.CONFIGURATION: CONFIGURATION}


@pytest.mark.parametrize(
    ("rest", "why", "matters"),
    [
        ("<Leaf1>display users\nnobody\n", "does not read it", False),
        ("<Leaf1>dis cur | include pfc\ndcb pfc\n", "a filter", False),
        (f"<Leaf1>dis dcb pfc | exclude 0\n{PFC}", "a filter", True),
        (f"<Leaf1>dis qos something new\n{PFC}", "does not read it", True),
        (f"<Leaf1>stelnet Leaf2\n<Leaf2>dis dcb pfc\n{PFC}", "another switch", True),
        (f"<Leaf1>dis dcb pfc\n{PFC}<Leaf1>dis dcb pfc\n{PFC.replace('17', '0')}", "a later reply", True),
        (f"<Leaf1>dis dcb pfc\n{PFC}<Leaf1>dis dcb pfc int 100GE1/0/1\n{PFC}", "read instead", True),
        (f"Leaf1# display dcb pfc\n{PFC}", "no prompt", True),
        (f"<Leaf1>dis ver\nVRP\nLeaf1# dis dcb pfc\n{PFC}", "no prompt", True),
        (f"<Leaf1>\n{PFC}", "no prompt", True),
    ],
)
def test_what_is_passed_over_is_named(rest, why, matters):
    (part,) = read_backup(LOG + rest).passed_over
    assert (why in part.why, part.matters) == (True, matters)


@pytest.mark.parametrize(
    "keys",
    [
        "dis clock\x1b[9D         \x1b[9Ddis dcb pfc",
        "dis dcb pcf\b\b  \b\bfc",
        "dis dcb pfv\x1b[1D \x1b[1Dc",
        "dis dbb pfc\x1b[6Dc\x1b[5C",
        "dis dcb ?\n  pfc  Priority flow control\n<Leaf1>dis dcb pfc",
    ],
)
def test_a_command_counts_as_it_stood_on_the_screen(keys):
    assert read_backup(f"{LOG}<Leaf1>{keys}\n{PFC}") == (
        {show.CONFIGURATION: CONFIGURATION, show.PFC: PFC},
        (),
    )


@pytest.mark.parametrize("stamp", ["[12:00:01] ", "[2024-05-06 12:00:01.250] "])
def test_a_time_before_each_line_is_dropped(stamp):
    log = f"{LOG}<Leaf1>dis dcb pfc\n{PFC}"
    assert read_backup("".join(stamp + line for line in log.splitlines(keepends=True))) == read_backup(log)


def test_a_slip_of_the_hand_or_the_same_reply_twice_changes_nothing():
    log = f"{LOG}<Leaf1>dis dcb pcf\n  ^\nError: Wrong parameter\n" + f"<Leaf1>dis dcb pfc\n{PFC}" * 2
    assert read_backup(log) == ({show.CONFIGURATION: CONFIGURATION, show.PFC: PFC}, ())


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (f"<Leaf1>dis saved\n{CONFIGURATION}<Leaf1>", "the saved configuration"),
        (f"<Leaf1>dis cur | exclude pfc\n{CONFIGURATION}<Leaf1>", "whole and unfiltered"),
        (f"{LOG}[~Leaf1]undo dcb pfc global disable\n[*Leaf1]comm\n", "line 18 of the log changes"),
        (LOG + LOG.replace("Leaf1", "Leaf2"), "`Leaf1`, `Leaf2`"),
    ],
)
def test_a_log_without_the_running_configuration_says_why(log, cause):
    with pytest.raises(UnknownError, match=cause):
        read_backup(log)


@pytest.mark.parametrize("prompt", ["", "<Leaf1>dis cur\n"])
@pytest.mark.parametrize(
    "refusal",
    [
        "        ^\nError: Unrecognized command found at '^' position.\n",
        "Error: You do not have permission to run the command or the command is incomplete.\n",
    ],
)
def test_a_refusal_points_at_the_level_of_the_account(prompt, refusal):
    with pytest.raises(UnknownError) as caught:
        reading_of(Snapshot("Leaf1", {show.CONFIGURATION: prompt + refusal}))
    assert "level 3" in caught.value.findings[0].help


def test_a_log_in_a_folder_is_a_snapshot(tmp_path):
    (tmp_path / "Leaf1.log").write_text(f"{LOG}<Leaf1>dis dcb pfc\n{PFC}<Leaf1>dis dcb pfc | inc 4\n{PFC}")
    snapshot = read_snapshots(tmp_path)["Leaf1"]
    assert (snapshot.is_backup, snapshot.outputs[show.PFC]) == (False, PFC)
    assert [(each.severity, each.source.line) for each in snapshot.passed_over] == [("unknown", 20)]
