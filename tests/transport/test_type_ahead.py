"""A row of displays is typed at once, and no reply is ever taken for another command's."""

import pytest

from fabric.observe.collect import collect
from fabric.transport import dialogues, reader
from fabric.transport.failures import OutOfStepError
from fabric.transport.options import Options
from fabric.transport.reader import Reader
from fabric.transport.replies import Prompt
from tests.support.ssh import bench

ROW = [
    "display dcb pfc buffer",
    "display current-configuration",
    "display nonsense",
    "display interface brief",
]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(reader, "_AHEAD_S", 0.5)


def snapshots(lab, **options):
    return collect(lab.site, lab.site.switches.values(), ROW, Options(timeout=10, workers=1, **options))


@pytest.mark.parametrize(
    ("fault", "logins"),
    [
        ("banner", 1),
        ("no-type-ahead", 2),
        ("pager", 2),
        ("question,match=display cur", 2),
        ("question,match=display interface", 2),
        ("log,match=display cur", 2),
        ("busy,match=display dcb,seconds=10", 2),
    ],
)
def test_the_replies_are_those_of_one_line_at_a_time(tmp_path, fault, logins):
    with bench(tmp_path) as one:
        plain = snapshots(one, line_by_line=True)["Leaf1"].outputs
        one.add_fault(fault)
        assert snapshots(one)["Leaf1"].outputs == plain
        assert len(plain) == len(ROW) and len(one.events("login")) == 1 + logins


@pytest.mark.parametrize(("line_by_line", "logins"), [(False, 4), (True, 3)])
def test_only_the_first_switch_that_loses_lines_costs_a_login(tmp_path, line_by_line, logins):
    with bench(tmp_path, count=3, faults=["no-type-ahead"]) as three:
        assert not any(each.failure for each in snapshots(three, line_by_line=line_by_line).values())
        assert len(three.events("login")) == logins


def test_nothing_is_typed_ahead_where_part_of_a_line_could_configure(tmp_path):
    with bench(tmp_path, faults=["no-type-ahead"]) as one, one.fleet() as fleet:
        session = fleet.session(one.switch)
        dialogues.configure(session)
        assert len(list(session.displays(ROW))) == len(ROW)


def test_a_lost_connection_names_its_line(tmp_path):
    with bench(tmp_path, faults=["drop-before,match=display cur"]) as one:
        assert "lost after `display current-configuration`" in snapshots(one)["Leaf1"].failure.message


class Crumbs:
    """A channel that gives one character at a time, and then falls silent."""

    def __init__(self, text):
        self._left = list(text.replace("\n", "\r\n"))

    def settimeout(self, seconds):
        pass

    def recv(self, size):
        if not self._left:
            raise TimeoutError
        return self._left.pop(0).encode()


def read(text):
    heard = Reader(Crumbs(text), {"A"})
    heard.prompt = Prompt("<A>", "A", None)
    return [output.strip() for output in heard.read_ahead(["display x", "display y"], 1)]


def test_replies_are_cut_at_their_prompts():
    assert read("display x\nto <A>\n\n<A>display y\n\n<A>") == ["to <A>", ""]


@pytest.mark.parametrize(
    "text",
    [
        "display x\ndisplay y\n1\n\n<A>2\n\n<A>",  # echoed on arrival
        "display x\n1\n\n<A>disp",
        "display x\n1\n\n<A>play y\nError: Unrecognized command\n\n<A>",
        "display x\n1\n<A>\n2\n\n<A>display y\n3\n\n<A>",  # output that looks like the prompt
        "display x\n1\n\n<B>display y\n2\n\n<B>",
        "display x\n1\n\n<A>display y\n2\n  ---- More ----",
    ],
)
def test_anything_else_is_out_of_step(text):
    with pytest.raises(OutOfStepError):
        read(text)
