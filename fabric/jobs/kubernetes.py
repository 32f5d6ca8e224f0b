"""Kubernetes names and YAML, which job manifests and topology objects share."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

Manifest = dict[str, Any]

LABEL_LIMIT = 63
DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
LABEL_KEY = rf"({DNS_NAME}/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?"

_PLAIN = re.compile(r"(?![yYnN]$)[A-Za-z/][-\w./]*", re.ASCII)


def dns_label(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:LABEL_LIMIT].strip("-")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Kubernetes reads `y` as a boolean and `1e3` as a number, and PyYAML would leave both bare.
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if _PLAIN.fullmatch(text) else "'")


_Dumper.add_representer(str, _string)


def to_yaml(manifests: Iterable[Mapping[str, Any]]) -> str:
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, width=1 << 30, allow_unicode=True)
