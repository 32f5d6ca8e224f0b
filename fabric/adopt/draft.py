"""The plan that describes the majority, and the overrides that describe the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fabric.adopt.majority import Ballot, Elected, ballots_of, majority
from fabric.adopt.policy import DEFAULTS, Tree, class_names, patch, policy_of
from fabric.adopt.survey import Found, models_of
from fabric.compiler.diff import Difference
from fabric.qos.low_latency import LOW_LATENCY
from fabric.qos.naming import PORT_GROUP
from fabric.qos.setting import Setting
from fabric.qos.votes import Answer, Question
from fabric.site.dialects import Dialect
from fabric.site.plan import Deadlock
from fabric.site.ports import Port, port_ranges


class Draft:
    def __init__(self, switches: Sequence[Found]) -> None:
        self._switches = switches
        self._ballots = {found: ballots_of(found) for found in switches}
        self.kept: list[str] = []  # the features that no plan can describe as the majority runs them
        self._implied = self._implied_answers()
        overall = self._elect(switches)
        self._names = class_names(overall)
        self._by_dialect: dict[Dialect, Elected] = {}
        for dialect, _ in Counter(found.dialect for found in switches for _ in found.ports).most_common():
            own = self._elect([found for found in switches if found.dialect == dialect])
            elected = {question: answer for question, answer in overall.items() if not question.by_dialect}
            elected |= {question: answer for question, answer in own.items() if question.by_dialect}
            self._by_dialect[dialect] = elected | _beyond_ai_ecn(
                dialect, policy_of(elected, self._names), own
            )

    def plan(self, overrides: Iterable[Tree] = ()) -> Tree:
        base, *_ = policies = [policy_of(values, self._names) for values in self._by_dialect.values()]
        by_model = [
            {
                "match": {
                    "model": sorted({found.model for found in self._switches if found.dialect == dialect})
                },
                **changed,
            }
            for dialect, policy in zip(self._by_dialect, policies, strict=True)
            if (changed := patch(base, policy))
        ]
        sections = {
            "keep": self.kept,
            "models": models_of(self._switches),
            "overrides": [*by_model, *overrides],
        }
        return {
            "version": 1,
            **patch(DEFAULTS, base),
            **{key: value for key, value in sections.items() if value},
        }

    def overrides(self, found: Found) -> Iterator[Tree]:
        """What makes the plan true of one switch: first of the switch, then of its odd ports."""
        usual = self._by_dialect[found.dialect]
        own = self._elect([found], usual)
        own |= {key: answer for key, answer in usual.items() if key.name == "frame"}  # no override has `mtu`
        policy = policy_of(own, self._names)
        if changed := patch(policy_of(usual, self._names), policy):
            yield {"match": {"host": found.name}, **changed}
        for ballot, ports in self._ballots[found]:
            odd = {
                key: values[0]
                for key, values in ballot.items()
                if key.queue is not None and own[key] not in values
            }
            if changed := patch(policy, policy_of(own | odd, self._names)):
                yield {"match": {"host": found.name, "port": port_ranges(ports)}, **changed}

    def _elect(self, switches: Sequence[Found], incumbent: Elected | None = None) -> Elected:
        """Only ports with PFC count. An incumbent value stands where nobody votes."""
        ballots: list[tuple[Ballot, int]] = [({key: (value,) for key, value in (incumbent or {}).items()}, 0)]
        ballots += [
            (ballot, len(ports) if found.state.interfaces[ports[0]].pfc else 0)
            for found in switches
            for ballot, ports in self._ballots[found]
        ]
        return {
            question: answer for question, answer in majority(ballots).items() if answer not in self._implied
        }

    def _implied_answers(self) -> list[Answer]:
        """What is at its default everywhere stays out of the plan, and so does what `auto` gives."""
        discards = any(found.dialect.demands_discard for found in self._switches)
        defaults = {
            "deadlock": Answer(pfc={"deadlock": Deadlock().model_dump()}),
            "low_latency": Answer(low_latency=False),
            **({} if discards else {"recovery": Answer(pfc={"recovery": "forwarding"})}),
        }
        votes = [vote for own in self._ballots.values() for ballot, _ in own for vote in ballot.items()]
        changed = {question.name for question, answers in votes if defaults.get(question.name) not in answers}
        implied = [default for name, default in defaults.items() if name not in changed]
        return implied + [Answer(pfc={"recovery": "discard"})] * discards


def _beyond_ai_ecn(dialect: Dialect, policy: Tree, own: Elected) -> Elected:
    """Other dialects may elect more lossless queues than this one's AI ECN can mark: those go without."""
    if policy["ecn"]["mode"] != "ai" or not dialect.ai_ecn_queues:
        return {}
    marked = {each["priority"] for each in policy["classes"].values() if each["lossless"] and not each["ecn"]}
    ranked = sorted(marked, key=lambda queue: (queue not in own[Question("lossless")]["lossless"], queue))
    return {Question("marking", queue, True): Answer(ecn="none") for queue in ranked[dialect.ai_ecn_queues :]}


def inexpressible(switches: Sequence[Found], differing: Mapping[Found, list[Difference]]) -> list[Difference]:
    """What most ports have and the plan still lacks, which no plan can say; their own settings first."""
    on_ports: Counter[Difference] = Counter()
    on_switches: Counter[Difference] = Counter()
    for found, own in differing.items():
        for difference in own:
            if difference.port:
                on_ports[difference._replace(port=None)] += len(_members(found, difference.port))
            else:
                on_switches[difference] += len(found.ports)
    half = sum(len(found.ports) for found in switches) / 2
    return [each for each, count in (on_ports + on_switches).items() if count > half and each.setting.keep]


def keeping(found: Found, remaining: Iterable[Difference], everywhere_kept: Iterable[str]) -> Iterator[Tree]:
    """Overrides that leave alone whatever a plan cannot express."""
    settings: dict[str | None, set[Setting]] = {}
    for difference in remaining:
        for port in _members(found, difference.port):
            settings.setdefault(port, set()).add(difference.setting)
    everywhere = settings.pop(None, set())
    kept = {str(setting.keep) for setting in everywhere if setting.keep}.union(everywhere_kept)
    if everywhere:
        yield {
            "match": {"host": found.name},
            **({"keep": sorted(kept)} if kept else {}),
            **({"names": {"port_group": None}} if PORT_GROUP in everywhere else {}),
            **({"low_latency": None, "ecn": None} if LOW_LATENCY in everywhere else {}),
        }
    alike: dict[tuple[str, ...], list[str]] = {}
    for port, own in settings.items():
        if port and (more := {str(setting.keep) for setting in own} - kept):
            alike.setdefault(tuple(sorted(kept | more)), []).append(port)
    for keep, ports in alike.items():
        yield {"match": {"host": found.name, "port": port_ranges(ports)}, "keep": list(keep)}


def _members(found: Found, interface: str | None) -> list[str | None]:
    if interface is None or isinstance(interface, Port):
        return [interface]
    return [port for port in found.ports if found.state.interfaces[port].trunk == interface]
