"""One switch's replies as snapshots: the last of each display, and the first of a repeated counter."""

from collections.abc import Iterator, Mapping, Sequence

from fabric.pasted.replies import CHANGE, RESET, LoggedReply, Unused
from fabric.vrp import commands as show
from fabric.vrp.snapshot import COUNTER_COMMANDS, HEALTH_COMMANDS, Snapshot

_COUNTERS = {show.split_scope(command)[0] for command in (*COUNTER_COMMANDS, show.PORT_DETAILS)} - {
    show.VERSION
}
_SAME_INTERVAL = 0.2  # one display's ports share an interval, so theirs may differ by only this part
_NO_TIME = "nothing says how long before its repeat it was shown: pass `--interval SECONDS`"


class Shown(Mapping[str, str]):
    """Replies by command. It notes which were read, so that the rest can be named."""

    def __init__(self, replies: Mapping[str, LoggedReply]) -> None:
        self.replies, self.unread = replies, dict(replies)

    def __getitem__(self, command: str) -> str:
        self.unread.pop(command, None)
        return self.replies[command].text

    def __contains__(self, command: object) -> bool:
        return command in self.replies

    def __iter__(self) -> Iterator[str]:
        return iter(self.replies)

    def __len__(self) -> int:
        return len(self.replies)


class Samples:
    def __init__(self, host: str, replies: Sequence[LoggedReply], interval_s: float | None) -> None:
        self.host, self._replies, self._interval_s = host, replies, interval_s
        self.closer: set[str] = set()  # displays of single ports, beside the same of all ports
        self.unused: list[Unused] = []
        firsts: dict[str, LoggedReply] = {}
        lasts: dict[str, LoggedReply] = {}
        for command, own in self._current(replies).items():
            lasts[command], older = own[-1], own[:-1]
            if older and show.split_scope(command)[0] in _COUNTERS:
                first = older.pop(0)
                if why := None if interval_s else _unfit(first, own[-1], firsts, lasts):
                    self._drop(first, why, matters=first.text.split() != own[-1].text.split())
                else:
                    firsts[command] = first
            for reply in older:
                if reply.text.split() != own[-1].text.split():
                    self._drop(reply, "a later reply to it is read instead")
        # The checks time a display by its first form, so the repeated forms go first.
        self._shown = Shown(firsts), Shown({**firsts, **lasts})
        earlier, self.later = (
            Snapshot(host, shown, {} if interval_s else _times(shown), pasted=True) for shown in self._shown
        )
        self.earlier = earlier if firsts else None

    def only(self, command: str) -> Snapshot:
        """For a look at one display that does not count as judging it."""
        return Snapshot(
            self.host, {form: self._shown[1].replies[form].text for form in self.later.asked(command)}
        )

    def unread(self) -> Iterator[LoggedReply]:
        unread = (reply for shown in self._shown for reply in shown.unread.values())
        return (reply for reply in unread if reply.command != show.CLOCK)  # it has dated the others

    def close_up(self) -> "Samples":
        """With the `closer` displays in place of those of all ports."""
        names = {(show.split_scope(command)[0], None) for command in self.closer}
        kept = [reply for reply in self._replies if show.split_scope(reply.command) not in names]
        return Samples(self.host, kept, self._interval_s)

    def _drop(self, reply: LoggedReply, why: str, matters: bool = False) -> None:
        if reply.command != show.CLOCK:
            self.unused.append(Unused(self.host, f"`{reply.command}`", why, reply.source, matters))

    def _current(self, replies: Sequence[LoggedReply]) -> dict[str, list[LoggedReply]]:
        """By command, oldest first, without what a commit or a reset has outdated."""
        if all(reply.time for reply in replies if reply.command not in (CHANGE, RESET)):
            timed = (reply for reply in reversed(replies) if reply.time and reply.command != show.CLOCK)
            begun = {reply.source.file: reply.time or 0 for reply in timed}
            replies = sorted(replies, key=lambda reply: begun.get(reply.source.file, 0))  # given in any order
        found: dict[str, list[LoggedReply]] = {}
        cleared: set[str] = set()
        for reply in replies:
            if reply.command == RESET:
                cleared = set(found)
            elif reply.command == CHANGE:
                kept = (*_COUNTERS, *HEALTH_COMMANDS, show.VERSION, show.NEIGHBORS)
                for command in [one for one in found if show.split_scope(one)[0] not in kept]:
                    for old in found.pop(command):
                        self._drop(old, "the configuration changed after it")
            elif reply.refused:
                self._drop(reply, "the switch refused it")
            else:
                for old in found.pop(reply.command) if reply.command in cleared & found.keys() else ():
                    self._drop(old, "a `reset` or a reboot came between it and its repeat")
                cleared.discard(reply.command)
                found.setdefault(reply.command, []).append(reply)
        for command in list(found):
            name, port = show.split_scope(command)
            wider = (one for one in found if show.split_scope(one) == (name, None) and one != command)
            if whole := next((one for one in wider if port or one == name), None):
                self.closer.update([command] if port else ())
                for old in found.pop(command):
                    if not port:
                        self._drop(old, f"`{whole}` is read instead", matters=True)
        return found


def _unfit(
    first: LoggedReply, last: LoggedReply, firsts: Mapping[str, LoggedReply], lasts: Mapping[str, LoggedReply]
) -> str | None:
    if not first.time or not last.time or last.time <= first.time:
        return _NO_TIME
    name = show.split_scope(first.command)[0]
    other = next((form for form in firsts if show.split_scope(form)[0] == name), None)
    seconds = (lasts[other].time or 0) - (firsts[other].time or 0) if other else last.time - first.time
    if abs(last.time - first.time - seconds) > _SAME_INTERVAL * seconds:
        return f"it was repeated after another interval than `{other}`"
    return None


def _times(shown: Shown) -> dict[str, float]:
    return {command: reply.time for command, reply in shown.replies.items() if reply.time}
