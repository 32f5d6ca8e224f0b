import logging

import pytest

from fabric.transport import dialogues
from fabric.transport.failures import (
    AccessError,
    ConnectionLostError,
    QuestionError,
    RefusedError,
    UnreachableError,
)
from fabric.vrp.commands import Line
from tests.support.ssh import bench

PORT = "100GE1/0/1"
DOMAIN = [
    Line("diffserv domain ds1", "dsdomain-ds1"),
    Line("ip-dscp-inbound 24 phb af4 green", "dsdomain-ds1"),
    Line("quit", ""),
]
MAPPING = "ip-dscp-inbound 24 phb af4 green"
CONFIGURATION = "display current-configuration"


@pytest.fixture
def one(tmp_path):
    with bench(tmp_path) as running:
        yield running


@pytest.fixture
def session(one):
    with one.fleet() as fleet:
        yield fleet.session(one.switch)


def running(one):
    return one.lab.switches["Leaf1"].configuration()


@pytest.mark.parametrize(
    "faults", [[], ["pager", "banner", "login-question"], ["fragments"], ["log,times=0,match=d"]]
)
def test_a_change_goes_in_and_is_read_back_whole(tmp_path, faults):
    with bench(tmp_path, faults=faults) as one, one.fleet() as fleet:
        session = fleet.session(one.switch)
        dialogues.edit(session, DOMAIN)
        dialogues.commit(session)
        dialogues.save(session)
        assert session.display(CONFIGURATION).partition("#")[2] == running(one).partition("#")[2]
        assert MAPPING in one.lab.switches["Leaf1"].saved_configuration()


def test_a_refused_line_is_named_and_leaves_nothing_pending(one, session):
    with pytest.raises(RefusedError, match="`qos drrr 0` was refused: Error: "):
        dialogues.edit(session, [*DOMAIN, Line("qos drrr 0", "")])
    dialogues.commit(session)
    assert MAPPING not in running(one)


def test_a_line_that_leads_to_another_view_is_a_refusal(session):
    with pytest.raises(RefusedError, match="not to the system view"):
        dialogues.edit(session, [Line("diffserv domain ds1", "")])
    assert not session.prompt.pending
    dialogues.edit(session, [Line("diffserv domain ds1", "", or_view="dsdomain-ds1")])
    assert session.prompt.pending


def test_each_member_may_echo_a_groups_line(tmp_path):
    group = "port-group-fabric"
    lines = [
        Line("port-group fabric", group),
        Line(f"group-member {PORT} to 100GE1/0/4", group),
        Line("qos drr 0", group),
    ]
    with bench(tmp_path, readings=["group-echo"]) as one, one.fleet() as fleet:
        session = fleet.session(one.switch)
        dialogues.edit(session, lines)
        dialogues.commit(session)
        assert running(one).count("qos drr 0") == 4


def test_a_new_name_is_followed_through_a_trial_and_its_abort(tmp_path):
    with bench(tmp_path, model="CE8851-32CQ8DQ-P") as one, one.fleet() as fleet:
        session = fleet.session(one.switch)
        dialogues.edit(session, [Line("sysname pod-1 leaf", "")])
        assert dialogues.commit(session, trial=600, persist="run1").prompt.name == "pod-1 leaf"
        assert dialogues.abort_trial(session, "run1").prompt.name == "Leaf1"


def test_a_confirmed_trial_stays_and_a_rollback_takes_it_away(one, session):
    dialogues.edit(session, [Line("lldp enable", ""), Line("diffserv domain first", "dsdomain-first")])
    dialogues.commit(session)
    newest = session.display("display configuration commit list verbose").split("CommitId:")[1].split()[0]
    dialogues.edit(session, DOMAIN)
    dialogues.commit(session, trial=600)
    dialogues.confirm(session)
    one.lab.advance(700)
    assert MAPPING in running(one)
    dialogues.roll_back(session, newest)
    assert MAPPING not in running(one)


@pytest.mark.parametrize("fault", ["commit-fails", "lock"])
def test_a_failed_commit_keeps_its_reason_and_leaving_does_not_commit(one, session, fault):
    dialogues.edit(session, DOMAIN)
    one.add_fault(fault)
    with pytest.raises(RefusedError, match="`commit` was refused: Error"):
        dialogues.commit(session)
    one.lab.clear_faults()
    dialogues.leave(session)
    assert session.prompt.view is None
    assert MAPPING not in running(one)


def test_a_failed_save_raises(one, session):
    one.add_fault("save-fails")
    with pytest.raises(RefusedError, match="`save`"):
        dialogues.save(session)


def test_an_unexpected_question_is_declined_and_quoted(one, session):
    one.add_fault("question,match=ip-dscp")
    with pytest.raises(QuestionError, match=r'declined: "Warning: .*\[Y/N\]'):
        dialogues.edit(session, DOMAIN)
    assert "N" in one.lab.lines("Leaf1")
    assert "Y" not in one.lab.lines("Leaf1")
    assert not session.prompt.pending


@pytest.mark.parametrize(
    ("fault", "words"), [("drop-after", "connection was lost"), ("hang", "no reply within")]
)
def test_a_lost_connection_is_no_refusal_and_nothing_is_resent(one, session, fault, words):
    one.add_fault(f"{fault},match=clock")
    with pytest.raises(ConnectionLostError, match=words):
        session.send("display clock", timeout=0.5)
    assert not session.is_alive()
    assert one.lab.lines("Leaf1").count("display clock") == 1


@pytest.mark.parametrize("readings", [[], ["other-wording"]])
def test_a_reboot_and_the_busy_system_after_it_are_waited_out(tmp_path, readings):
    with bench(tmp_path, readings=readings) as one, one.fleet() as fleet:
        session = fleet.session(one.switch)
        dialogues.edit(session, DOMAIN)
        dialogues.commit(session)
        dialogues.save(session)
        dialogues.reboot(session)
        session = fleet.reconnect(one.switch, within=30)
        one.add_fault("busy,seconds=0.3")
        assert MAPPING in session.display(CONFIGURATION)
        assert len(one.events("reboot")) == 1


def test_unsaved_work_stops_a_reboot(one, session):
    dialogues.edit(session, DOMAIN)
    dialogues.commit(session)
    with pytest.raises(QuestionError, match="will be saved"):
        dialogues.reboot(session)
    assert not one.events("reboot") + one.events("save")


def test_a_switch_that_does_not_come_back_is_given_up(one):
    one.add_fault("failed-reboot")
    with one.fleet() as fleet:
        dialogues.reboot(fleet.session(one.switch))
        with pytest.raises(UnreachableError, match=r"did not come back within 0\.3 s"):
            fleet.reconnect(one.switch, within=0.3)


def test_a_low_privilege_level_is_found_before_any_change(tmp_path):
    with (
        bench(tmp_path, faults=["low-privilege"]) as one,
        one.fleet() as fleet,
        pytest.raises(AccessError, match="privilege level"),
    ):
        dialogues.require_privilege(fleet.session(one.switch))


@pytest.mark.parametrize(
    "line", ["sysname a\nreboot", "sysname a\r", "sysname a?", "a\tb", "a\x1a", " ", "a" * 3101]
)
def test_a_line_that_would_act_by_itself_is_not_sent(one, session, line):
    before = one.lab.lines("Leaf1")
    with pytest.raises(RefusedError, match="was not sent"):
        session.send(line)
    session.display("display version")
    assert one.lab.lines("Leaf1") == [*before, "display version"]


def test_no_secret_reaches_the_transcript_or_a_log(one, caplog):
    caplog.set_level(logging.DEBUG)
    pieces, password = [], one.service.password
    with one.fleet(transcript=lambda host, text: pieces.append(text)) as fleet:
        session = fleet.session(one.switch)
        session.send("local-user ops password irreversible-cipher Planted-1")
        with pytest.raises(RefusedError) as refusal:
            session.run(f"display {password}")
        session.display("display version")
    transcript = "".join(pieces)
    assert "<Leaf1>display version\nHuawei" in transcript
    logs = "".join(record.getMessage() for record in caplog.records if not record.name.startswith("asyncssh"))
    for secret in (password, "Planted-1"):
        assert secret not in transcript + logs + str(refusal.value)
