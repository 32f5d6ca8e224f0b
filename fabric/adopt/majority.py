"""Each port votes for the plan values that describe it; the majority becomes the plan."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from fabric.adopt.survey import Found
from fabric.grouping import by_key
from fabric.qos.settings import SETTINGS
from fabric.qos.votes import Answer, Question, RunningPort
from fabric.site.ports import Port

Ballot = Mapping[Question, Sequence[Answer]]
Elected = dict[Question, Answer]


def majority(ballots: Iterable[tuple[Ballot, int]]) -> Elected:
    """Ballots come with their weight. A tie goes to the answer seen first."""
    votes: dict[Question, Counter[Answer]] = {}
    for ballot, weight in ballots:
        for question, answers in ballot.items():
            votes.setdefault(question, Counter()).update(dict.fromkeys(answers, weight))
    return {question: counts.most_common(1)[0][0] for question, counts in votes.items()}


def ballots_of(found: Found) -> list[tuple[Ballot, tuple[Port, ...]]]:
    """One ballot for each set of equal ports."""
    state = found.state
    alike = by_key((state.interfaces[port], port) for port in found.ports)
    # Where most ports use a named PFC profile, that one tells which queues are lossless.
    bindings = (state.interfaces[port].pfc for port in found.ports)
    profile, _ = Counter(pfc.profile for pfc in bindings if pfc).most_common(1)[0]
    state = replace(state, priorities=state.named_priorities.get(profile, state.priorities))
    voters = (RunningPort(found.dialect, state, interface, found.ports, found.group) for interface in alike)
    return [
        (dict(vote for setting in SETTINGS for vote in setting.recover(voter)), tuple(alike[voter.interface]))
        for voter in voters
    ]
