"""Commits, trials, rollback, the lock, saving, rebooting, and the faults that hit them."""

import pytest

from fabric.errors import InputError
from fabric.lab.errors import Refused
from fabric.lab.faults import Fault
from fabric.lab.network import Lab
from fabric.lab.spec import Cable, SwitchSpec, options_from
from tests.support.lab import split

RENAME = "system-view; sysname New"


def leaf(*faults, readings=(), time_scale=1):
    specs = [SwitchSpec("leaf"), SwitchSpec("spine", "CE8850-64CQ-EI")]
    options = options_from(faults, readings, time_scale=time_scale)
    cables = [Cable("leaf", "100GE1/0/1", "spine", "100GE1/0/9")]
    return Lab(specs, cables, options=options, clock=lambda: 1.8e9).switches["leaf"]


def say(terminal, script):
    """The last reply. No line before it may fail."""
    *before, last = [terminal.send(line) for line in split(script)]
    assert not [reply.text for reply in before if reply.failed]
    return last


def logged_in(switch, script):
    terminal = switch.terminal()
    assert not say(terminal, script).failed
    return terminal


def events(switch, *kinds):
    return [event["event"] for event in switch.lab.events if event["event"].startswith(kinds)]


@pytest.mark.parametrize(
    ("readings", "trial", "after_drop"),
    [((), "", "HUAWEI"), ((), " persist p", "New"), (["trial-outlives-drop"], "", "New")],
)
def test_an_unconfirmed_trial_reverts(readings, trial, after_drop):
    switch = leaf(readings=readings)
    logged_in(switch, f"{RENAME}; commit trial 60{trial}").close()
    switch.lab.advance(59)
    assert switch.running.sysname == after_drop
    switch.lab.advance(1)
    assert switch.running.sysname == "HUAWEI"
    assert events(switch, "trial") == ["trial", "trial-reverted"]


def test_a_trial_is_confirmed_after_a_question():
    switch = leaf(time_scale=10)
    terminal = logged_in(switch, f"{RENAME}; commit trial 120")
    switch.lab.advance(2)
    assert "ACTIVE\nTrial time left (sec): 100" in say(terminal, "display configuration trial status").text
    assert say(switch.terminal(), "system-view; sysname Other; commit").failed
    assert say(terminal, "commit").asks
    assert say(terminal, "y").prompt == "[~New]"
    switch.lab.advance(1000)
    assert switch.running.sysname == "New"


def test_any_login_confirms_a_persistent_trial_by_its_id():
    switch = leaf(readings=["confirm-silently"])
    logged_in(switch, f"{RENAME}; commit trial 60 persist p").close()
    terminal = logged_in(switch, "system-view")
    assert say(terminal, "commit persist q").failed
    assert say(terminal, "commit persist p").prompt == "[~New]"
    assert switch.store.trial is None


def test_a_second_trial_restarts_the_timer_and_abort_undoes_both():
    switch = leaf()
    terminal = logged_in(switch, f"{RENAME}; commit trial 60")
    switch.lab.advance(50)
    say(terminal, "sysname Newer; commit trial 60")
    switch.lab.advance(50)
    assert terminal.prompt == "[~Newer]"
    assert say(terminal, "abort trial; y").prompt == "[~HUAWEI]"


def test_rollback_restores_what_a_commit_produced():
    switch = leaf()
    switch.type(split(f"{RENAME}; commit label one; sysname Two; commit; return"))
    for how, name in (("to label one", "New"), ("last 1", "Two"), ("to commit-id 1000000001", "HUAWEI")):
        assert "rollback succeeded" in switch.type([f"rollback configuration {how}"])
        assert switch.running.sysname == name
    assert "Type: ROLLBACK" in switch.type(["display configuration commit list verbose 1"])


def test_twenty_labels_at_most():
    switch = leaf()
    switch.type(
        ["system-view", *(line for n in range(20) for line in (f"sysname S{n}", f"commit label l{n}"))]
    )
    with pytest.raises(Refused, match="upper limit"):
        switch.type(split(f"{RENAME}; commit label more"))
    switch.type(split(f"clear configuration commit label l3; {RENAME}; commit label more"))


def test_two_logins_merge_or_conflict():
    switch = leaf()
    switch.type(split("system-view; diffserv domain d; commit"))
    first = logged_in(switch, RENAME)
    second = logged_in(switch, "system-view; interface 100GE1/0/1; trust upstream d")
    switch.type(split("system-view; undo diffserv domain d; commit"))
    assert say(first, "commit").prompt == "[~New]"
    assert "d" not in switch.running.domains
    reply = say(second, "commit")
    assert reply.text.startswith("trust upstream d\nError:")
    assert reply.prompt.startswith("[*")


def test_the_lock_holds_until_it_idles():
    switch = leaf()
    logged_in(switch, "configuration exclusive")
    other = logged_in(switch, RENAME)
    assert "locked by other user" in say(other, "commit").text
    assert "User Name: lab" in say(other, "display configuration exclusive user").text
    switch.lab.advance(30)
    assert say(other, "commit").prompt == "[~New]"


def test_the_candidate_is_shown_as_typed_and_as_a_diff():
    terminal = logged_in(leaf(), "system-view; interface 100ge 1/0/2; qos drr 4 0")
    assert say(terminal, "display configuration candidate").text == "interface 100GE1/0/2\n qos drr 4 0\n"
    assert (
        "  interface 100GE1/0/2\n+  qos drr 0 4\n"
        in say(terminal, "display configuration candidate changes").text
    )
    assert say(terminal, "clear configuration candidate").prompt == "[~HUAWEI]"


def test_a_reboot_loses_what_is_unsaved_and_takes_the_links_down():
    switch = leaf()
    switch.type(split(f"{RENAME}; commit; return; save; system-view; sysname Unsaved; commit"))
    spine = switch.lab.switches["spine"]
    assert "not the same" in switch.type(["display configuration changes"])
    assert say(switch.terminal(), "reboot; n; y").closed
    assert not spine.is_up("100GE1/0/9")
    switch.lab.advance(4)
    terminal = switch.terminal()
    assert "busy" in say(terminal, "display current-configuration").text
    switch.lab.advance(1)
    assert "sysname New" in say(terminal, "display current-configuration").text
    assert "uptime is 0 day, 0 hour, 0 minute" in say(terminal, "display version").text
    assert "RESTORE" in say(terminal, "display configuration commit list verbose 1").text
    assert events(switch, "reboot", "link", "boot") == ["reboot", "link-down", "boot", "link-up"]
    assert "New" in spine.type(["display lldp neighbor brief"])


def test_reboot_cannot_be_abbreviated():
    assert leaf().terminal().send("reb").failed


def test_the_first_save_may_ask_for_a_file_name():
    terminal = leaf(readings=["other-wording"]).terminal()
    assert "file name" in say(terminal, "save; y").prompt
    assert "successfully" in terminal.send("").text
    assert "successfully" in say(terminal, "save; y").text


def test_five_logins_at_most():
    switch = leaf()
    terminals = [switch.terminal() for _ in range(5)]
    with pytest.raises(Refused, match="VTY"):
        switch.terminal()
    assert terminals[2].send("quit").closed
    assert switch.terminal().vty == 2


def test_three_wrong_passwords_lock_the_account_for_five_minutes():
    switch = leaf()
    for _ in range(3):
        switch.authenticate("lab", "password", valid=False)
    assert not switch.authenticate("lab", "password", valid=True)
    switch.lab.advance(300)
    assert switch.authenticate("lab", "password", valid=True)


@pytest.mark.parametrize(
    ("fault", "script", "shows"),
    [
        ("refuse:leaf,line=2", RENAME, "Unrecognized"),
        ("refuse:l*,line=2,match=sysname", f"{RENAME}; quit; n; {RENAME}", "Unrecognized"),
        ("commit-fails", f"{RENAME}; commit", "Failed to commit"),
        ("lock", f"{RENAME}; commit", "[Session ID = 407]"),
        ("busy,match=sysname", RENAME, "busy"),
        ("save-fails", "save; y", "Failed to save"),
        ("low-privilege", "screen-length 0 temporary", "permission"),
        ("no-abort-trial", f"{RENAME}; commit trial 60; abort trial", "Unrecognized"),
        ("no-persist", f"{RENAME}; commit trial 60 persist p", "Unrecognized"),
        ("no-trial-status", "display configuration trial status", "Unrecognized"),
        ("no-rollback", "rollback configuration to commit-id 1000000001", "Unrecognized"),
        ("no-exclusive", "configuration exclusive", "Unrecognized"),
    ],
)
def test_a_fault_fails_its_step(fault, script, shows):
    assert not say(leaf().terminal(), script).failed
    reply = say(leaf(fault).terminal(), script)
    assert reply.failed
    assert shows in reply.text


def test_a_fault_strikes_once_and_only_its_switch():
    switch = leaf("commit-fails:leaf")
    switch.lab.switches["spine"].type(split(f"{RENAME}; commit"))
    terminal = logged_in(switch, RENAME)
    assert [say(terminal, "commit").prompt for _ in range(2)] == ["[*HUAWEI]", "[~New]"]


@pytest.mark.parametrize(("kind", "name"), [("drop-before", "HUAWEI"), ("drop-after", "New")])
def test_a_drop_comes_before_or_after_the_effect(kind, name):
    switch = leaf()
    terminal = logged_in(switch, RENAME)
    switch.lab.add_fault(Fault(kind, "leaf", line=1))
    assert terminal.send("commit").closed
    assert switch.running.sysname == name


@pytest.mark.parametrize(("answer", "prompt"), [("n", "[~HUAWEI]"), ("y", "[*HUAWEI]")])
def test_an_unexpected_question_holds_its_line_back(answer, prompt):
    assert say(leaf("question,match=sysname").terminal(), f"{RENAME}; {answer}").prompt == prompt


def test_slow_and_failed_reboots():
    for fault, comes_back in (("slow-reboot,seconds=90", True), ("failed-reboot", False)):
        switch = leaf(fault)
        say(switch.terminal(), "reboot; y")
        switch.lab.advance(89)
        assert not switch.up
        switch.lab.advance(1)
        assert switch.up == comes_back
        switch.lab.clear_faults()
        switch.lab.advance(0)
        assert switch.up


@pytest.mark.parametrize("fault", ["melt", "hang:nobody", "hang,line=0", "hang,line=x", "hang,step=1"])
def test_a_wrong_fault_is_explained(fault):
    with pytest.raises(InputError):
        leaf(fault)


def test_the_record_holds_no_typed_secret():
    switch = leaf()
    switch.terminal().send("snmp-agent community read hunter2")
    assert switch.lab.lines("leaf") == ["snmp-agent community ***"]
