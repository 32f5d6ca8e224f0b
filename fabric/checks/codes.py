"""Each check's one declaration: its entry in `templates/findings/`."""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from fabric import resources
from fabric.errors import InputError
from fabric.findings import Severity
from fabric.site.plan import Feature
from fabric.site.problems import shown, suggestion
from fabric.site.spellings import plain_code


class Explanation(NamedTuple):
    code: str
    topic: str
    summary: str
    why: str
    example: str
    fix: str
    offline: bool = False  # a rule of `check`; like `topic`, it stands once, at the top of a file
    needs: tuple[str, ...] = ()  # the displays without which the check is not evaluated
    needs_cabling: bool = False
    samples: Literal["none", "one or two", "two"] = "none"  # of counters, which a reset makes worthless
    kept_by: Feature | None = None  # a plan that keeps this does not tell enough
    counts: str = ""  # the unit of its proof, such as "ports"
    headline: str = ""  # if the proof is always spelt out, what those things are: "confirmed"
    headline_if_skipped: str = ""  # what the headline then calls unchecked: "drops"
    slows_jobs: bool = (
        True  # whether a warning of a check that `needs` displays puts a job's network at fault
    )
    waivable: Literal["yes", "as a warning", "no"] = "yes"
    also_waived_by: str | None = None  # the code that covered it in older plans
    follows_from: tuple[str, ...] = ()  # the errors that explain it, where they hold at the same place
    # What its places are to each other. A trace names its origin first, and a cable the end that shows it.
    places: Literal["separate", "both ends", "cable", "server and port", "cycle", "trace"] = "separate"
    cable: Literal["first", "longest", "unmeasured"] | None = None  # whose row in the cabling to point at
    running_warning: Severity = "warning"  # what a warning of the audit weighs in `verify`
    gate: Literal["anywhere", "where reached", "never"] = "anywhere"  # where a new error stops a rollout
    many_causes: bool = False  # two findings at one place are two faults
    same_fault_as: str | None = None  # to the gate, and to the proofs


@cache
def explanations() -> Mapping[str, Explanation]:
    """By code, topic after topic. An unknown key or value is refused."""
    entries: dict[str, object] = {}
    for path in sorted((resources.folder("templates") / "findings").glob("*.toml")):
        file = tomllib.loads(path.read_text(encoding="utf-8"))
        shared = {key: file.pop(key) for key in ("topic", "offline") if key in file}
        entries |= {code: {"code": code, **shared, **entry} for code, entry in file.items()}
    return TypeAdapter(dict[str, Explanation]).validate_python(entries)


def declared(code: str) -> Explanation:
    """A stored snapshot may hold a code of another release, which has no special property."""
    return explanations().get(code) or Explanation(code, "", "", "", "", "")


def codes_where(holds: Callable[[Explanation], bool]) -> list[str]:
    return [code for code, check in explanations().items() if holds(check)]


def explanation(code: str) -> Explanation:
    if found := explanations().get(plain_code(code)):
        return found
    raise InputError(f"{shown(code)} is not a finding's code", suggestion_for(code))


def suggestion_for(code: str) -> str:
    return suggestion(code, explanations(), "`fabricc explain` lists the codes")
