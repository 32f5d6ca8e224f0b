"""Exchanges of more than one line or answer. Each lists the only questions that it will answer."""

import re
from collections.abc import Iterable

from fabric.transport.failures import AccessError, ConnectionLostError, RefusedError
from fabric.transport.replies import Reply
from fabric.transport.session import LOGIN_PASSWORD, PRIVILEGE_HELP, Session
from fabric.vrp.commands import Line

_AGAIN = {r"login password of the current user|^enter password:": LOGIN_PASSWORD}
_CONFIRM = {r"trial configuration will be confirmed": "Y"}
_ABORT = {r"trial configuration will be rolled back": "Y"}
_ROLL_BACK = {r"will revert (the )?configuration": "Y"}
_SAVE = {
    r"configuration will be written to the device|^are you sure to continue\?": "Y",
    r"input the file name.*\[.+\]": "",  # it shows a default, and Enter takes that
    r"input the file name": "vrpcfg.zip",
}
# These may ask, in words that are not known. One that needs a reset is declined.
_MAY_ASK = re.compile(r"(undo )?port split |undo peer \S+ route-policy ")
_UNLESS_RESET = {r"(?s)\A(?!.*(reboot|reset))": "Y"}
_REBOOT = r"system will reboot"


def require_privilege(session: Session) -> None:
    """Such an account may commit, yet be unable to read the result or to roll it back."""
    if not session.privileged:
        raise AccessError(
            "the account's privilege level is too low: `screen-length 0 temporary` was refused",
            PRIVILEGE_HELP,
        )


def configure(session: Session) -> None:
    """Go to the system view, in two-stage mode."""
    if session.prompt.view is not None:
        while session.prompt.view:
            view = session.prompt.view
            if session.run("quit").prompt.view == view:
                raise RefusedError(f"`quit` did not leave {session.prompt.text}")
        return
    if not session.run("system-view").prompt.mark:
        session.send("return")
        raise RefusedError(
            "the switch is in immediate mode, where each line is live at once, so nothing was sent",
            "only two-stage mode, with the prompt `[~name]`, can be changed safely",
        )


def edit(session: Session, lines: Iterable[Line]) -> None:
    """Type lines, each with the view that it must lead to. After a refusal nothing is left pending."""
    configure(session)
    try:
        for line, view, or_view in lines:
            reply = session.run(line, _UNLESS_RESET if _MAY_ASK.match(line) else None)
            # A line that is wrong in its own view may succeed in a parent view, and ends up there.
            if not any(_is_view(reply.prompt.view, each) for each in (view, or_view) if each is not None):
                raise RefusedError(f"`{line}` led to {reply.prompt.text}, not to the {view or 'system'} view")
            session.notices += reply.notices
    except RefusedError:
        discard(session)
        raise


def _is_view(shown: str | None, wanted: str) -> bool:
    """A port group's view is printed with or without the word `group`."""
    return shown is not None and shown.lower() in (wanted.lower(), wanted.lower().replace("-group-", "-", 1))


def commit(
    session: Session, *, trial: int | None = None, persist: str | None = None, description: str | None = None
) -> Reply:
    """Commit, for `trial` seconds if given. After a refusal the candidate is still pending."""
    words = (("trial", trial), ("persist", persist), ("description", description and description[:60]))
    return _commit(session, " ".join(["commit", *(f"{key} {value}" for key, value in words if value)]), {})


def confirm(session: Session, persist: str | None = None) -> Reply:
    """Make a trial permanent. This also succeeds after the trial has run out, so read the result."""
    return _commit(session, f"commit persist {persist}" if persist else "commit", _CONFIRM)


def _commit(session: Session, line: str, answers: dict[str, str]) -> Reply:
    reply = session.run(line, answers, session.options.patience)
    if reply.prompt.mark != "~":
        raise RefusedError(
            f"`{line}` left the changes pending: {' '.join(reply.output.split()) or 'no reason'}"
        )
    return reply


def abort_trial(session: Session, persist: str | None = None) -> Reply:
    line = f"abort trial persist {persist}" if persist else "abort trial"
    return session.run(line, _ABORT | _AGAIN, session.options.patience)


def roll_back(session: Session, commit_id: str) -> None:
    """Restore the state that this commit produced, undoing other people's later commits too."""
    _proved(session, f"rollback configuration to commit-id {commit_id}", _ROLL_BACK, "rollback succeeded")


def discard(session: Session) -> None:
    """Drop what is pending. A session that cannot is closed, which drops it too."""
    if session.prompt.pending and session.send("clear configuration candidate").prompt.pending:
        session.disconnect()
        raise ConnectionLostError(
            "the candidate could not be cleared, so the connection was closed to drop it"
        )


def leave(session: Session) -> None:
    """Go to the user view, dropping what is pending."""
    discard(session)
    if session.prompt.view is not None:
        session.run("return", {r"uncommitted configurations found": "N"})


def save(session: Session) -> None:
    _proved(session, "save", _SAVE, "successfully")


def reboot(session: Session) -> None:
    """Returns with the session closed. Unsaved changes raise QuestionError instead."""
    leave(session)
    try:
        session.run("reboot", {_REBOOT: "Y"} | _AGAIN)
    except ConnectionLostError:
        if not any(_REBOOT in question.lower() for question in session.answered):
            raise
    else:
        session.await_close(session.options.timeout)


def _proved(session: Session, line: str, answers: dict[str, str], success: str) -> None:
    """Run a command of the user view, which must say that it succeeded."""
    leave(session)
    output = session.run(line, answers | _AGAIN, session.options.patience).output
    if success not in output.lower():
        last = output.strip().rpartition("\n")[2]
        raise RefusedError(f"`{line}` did not report success: {last or 'it printed nothing'}")
