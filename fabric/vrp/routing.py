"""BGP, OSPF and maintenance mode in a configuration, as far as a drain needs them."""

import re

DRAIN_POLICY = "FABRICC-DRAIN"
DRAIN_NODE = f"route-policy {DRAIN_POLICY} permit node 10"
_BLOCK = re.compile(r"^(?:bgp|ospf|route-policy|maintenance)\b.*(?:\n[ \t].*)*", re.MULTILINE)
_FAMILIES = ("ipv4-family unicast", "ipv6-family unicast")
_DRAIN_WORDS = (DRAIN_POLICY, "stub-router", "\nmaintenance", "graceful-shutdown manual")

Path = tuple[str, ...]  # a line, after the lines that open its views


class Routing:
    """The BGP, OSPF and maintenance parts of a configuration."""

    def __init__(self, configuration: str) -> None:
        self.paths: dict[Path, None] = {}
        for block in _BLOCK.findall(configuration):
            above: dict[int, str] = {}
            for line in block.splitlines():
                depth = len(line) - len(line.lstrip())
                above = {level: text for level, text in above.items() if level < depth}
                above[depth] = " ".join(line.split())
                self.paths[tuple(above.values())] = None
        self.bgp = next(iter(self.under(pattern=r"bgp [\d.]+")), "")
        self.own_as = self.bgp.removeprefix("bgp ")
        self.families = [family for family in _FAMILIES if (self.bgp, family) in self.paths]
        self.ospf = self.under(pattern=r"ospf \d+( router-id \S+)?")

    def under(self, *views: str, pattern: str) -> list[str]:
        return [path[-1] for path in self.paths if path[:-1] == views and re.fullmatch(pattern, path[-1])]

    def in_bgp(self, pattern: str) -> list[str]:
        """Of the public instance, with its unicast families."""
        views = [(self.bgp,), *((self.bgp, family) for family in self.families)]
        return [line for view in views for line in self.under(*view, pattern=pattern)]

    def of_peers(self, keyword: str) -> dict[str, str]:
        return {line.split()[1]: line.split()[3] for line in self.in_bgp(rf"peer \S+ {keyword} \S+")}

    @property
    def drain_signs(self) -> list[str]:
        """Lines that drain the switch, whoever typed them."""
        stubs = [line for ospf in self.ospf for line in self.under(ospf, pattern="stub-router(?! on-).*")]
        others = self.under("maintenance", pattern="[^#].*") + self.in_bgp(
            "graceful-shutdown manual-activate"
        )
        return [*self.under(pattern=DRAIN_NODE), *stubs, *others]


def drain_signs(configuration: str) -> tuple[str, ...]:
    """Quick where there is none, as on nearly every switch."""
    suspect = any(word in configuration for word in _DRAIN_WORDS)
    return tuple(Routing(configuration).drain_signs) if suspect else ()
