"""The plan that describes the majority, and the overrides that describe the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from fabric.adopt.ballots import DIALECT_SETTINGS, PORT_SETTINGS, Ballot, Values, ballots_of, majority
from fabric.adopt.policy import DEFAULTS, Tree, class_names, patch, policy_of
from fabric.adopt.survey import Found, models_of
from fabric.compiler.edit import Difference
from fabric.site.dialects import V300_A, Dialect
from fabric.site.ports import Port, port_ranges

_DEFAULT_DEADLOCK = (100, 100, 30)
KEPT_AS = {
    "trust": "trust",
    "domain": "trust",
    "scheduling": "scheduling",
    "pfc": "pfc",
    "deadlock": "pfc",
    "ecn": "ecn",
}


class Draft:
    def __init__(self, switches: Sequence[Found]) -> None:
        self._switches = switches
        self._ballots = {
            found: ballots_of(found.state, found.dialect, found.ports, found.group) for found in switches
        }
        self.kept: list[str] = []  # the features that no plan can describe as the majority runs them
        self._mixed_with_a = any(found.dialect is V300_A for found in switches)
        self._unused = self._never_set()
        overall = self._elect(switches)
        self._names = class_names(overall)
        # A threshold means something else in each dialect, so each elects its own.
        self._by_dialect: dict[Dialect, Values] = {}
        for dialect, _ in Counter(found.dialect for found in switches for _ in found.ports).most_common():
            own = self._elect([found for found in switches if found.dialect is dialect])
            common = {key: value for key, value in overall.items() if key[0] not in DIALECT_SETTINGS}
            self._by_dialect[dialect] = common | {
                key: value for key, value in own.items() if key[0] in DIALECT_SETTINGS
            }
            self._by_dialect[dialect] |= _beyond_ai_ecn(dialect, overall, own)

    def plan(self, overrides: Iterable[Tree] = ()) -> Tree:
        base, *_ = policies = [policy_of(values, self._names) for values in self._by_dialect.values()]
        by_model = [
            {
                "match": {
                    "model": sorted({found.model for found in self._switches if found.dialect is dialect})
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
        policy = policy_of(own, self._names)
        if changed := patch(policy_of(usual, self._names), policy):
            yield {"match": {"host": found.name}, **changed}
        for ballot, ports in self._ballots[found]:
            odd = {
                key: values[0]
                for key, values in ballot.items()
                if key[0] in PORT_SETTINGS and own[key] not in values
            }
            if changed := patch(policy, policy_of(own | odd, self._names)):
                yield {"match": {"host": found.name, "port": port_ranges(ports)}, **changed}

    def _elect(self, switches: Sequence[Found], incumbent: Values | None = None) -> Values:
        """Only ports with PFC count. An incumbent value stands where nobody votes."""
        ballots: list[tuple[Ballot, int]] = [({key: (value,) for key, value in (incumbent or {}).items()}, 0)]
        ballots += [
            (ballot, len(ports) if found.state.interfaces[ports[0]].pfc else 0)
            for found in switches
            for ballot, ports in self._ballots[found]
        ]
        values = majority(ballots) | self._unused
        if self._mixed_with_a and values.get(("recovery", None)) == "discard":
            values.pop(("recovery", None), None)  # `auto` gives the same
        return values

    def _never_set(self) -> Values:
        """A feature that is at its default everywhere stays out of the plan."""
        ballots = [ballot for own in self._ballots.values() for ballot, _ in own]
        defaults: Values = {("deadlock", None): _DEFAULT_DEADLOCK, ("low_latency", None): False}
        if not self._mixed_with_a:
            defaults["recovery", None] = "forwarding"
        return {
            key: None
            for key, default in defaults.items()
            if all(default in b.get(key, (default,)) for b in ballots)
        }


def _beyond_ai_ecn(dialect: Dialect, overall: Mapping[Any, Any], own: Mapping[Any, Any]) -> Values:
    """Other dialects may elect more lossless queues than this one's AI ECN can mark: those go without."""
    if own["mode", None] != "ai" or not dialect.ai_ecn_queues:
        return {}
    marked = [queue for queue in overall["lossless", None] if own["marking", queue] != "none"]
    marked.sort(key=lambda queue: queue not in own["lossless", None])
    return {("marking", queue): "none" for queue in marked[dialect.ai_ecn_queues :]}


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
    return [
        each for each, count in (on_ports + on_switches).items() if count > half and each.feature in KEPT_AS
    ]


def keeping(found: Found, remaining: Iterable[Difference], everywhere_kept: Iterable[str]) -> Iterator[Tree]:
    """Overrides that leave alone whatever a plan cannot express."""
    features: dict[str | None, set[str]] = {}
    for difference in remaining:
        for port in _members(found, difference.port):
            features.setdefault(port, set()).add(difference.feature)
    everywhere = features.pop(None, set())
    kept = {KEPT_AS[feature] for feature in everywhere if feature in KEPT_AS}.union(everywhere_kept)
    if everywhere:
        yield {
            "match": {"host": found.name},
            **({"keep": sorted(kept)} if kept else {}),
            **({"names": {"port_group": None}} if "group" in everywhere else {}),
            **({"low_latency": None, "ecn": None} if "low-latency" in everywhere else {}),
        }
    alike: dict[tuple[str, ...], list[str]] = {}
    for port, own in features.items():
        if port and (more := {KEPT_AS[feature] for feature in own} - kept):
            alike.setdefault(tuple(sorted(kept | more)), []).append(port)
    for keep, ports in alike.items():
        yield {"match": {"host": found.name, "port": port_ranges(ports)}, "keep": list(keep)}


def _members(found: Found, interface: str | None) -> list[str | None]:
    if interface is None or isinstance(interface, Port):
        return [interface]
    return [port for port in found.ports if found.state.interfaces[port].trunk == interface]
