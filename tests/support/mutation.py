"""Mutants of a passing fabric: one line of a leaf's configuration, or one displayed value, is changed.

A changed configuration is booted in the lab, so that the displays agree with it and only the audit can tell.
A changed display is the later of two samples of a busy fabric.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fabric.api import import_backups
from fabric.checks.verify import verify
from fabric.lab.scenarios import play
from fabric.site.load import load_site
from fabric.twins.lab import build_lab
from fabric.vrp import commands as show
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, HEALTH_COMMANDS, Snapshot, commands_for
from tests.support.mutation_tables import ADDED, HARMLESS, OPPOSITES
from tests.support.observed import Fabric, clos_site
from tests.support.sites import example

ORIGINS = ("written", "imported")
LEAF, SPINE = "Leaf1", "Spine1"
HUGE = "9000000000"
_PORT = re.compile(r"\d+GE\d+/\d+/\d+")
_LABELLED = re.compile(r"([A-Za-z][A-Za-z ()./-]*): *([^\s,|]+)")
_STATIC_ECN = {"mode": "static", "low_kb": 7, "high_kb": 500, "probability": 30}  # the others run AI ECN
_QUEUES = ("0", "4")  # a lossy one and the lossless one stand for all


class Mutant(NamedTuple):
    name: str
    judge: Callable
    sound: Callable  # the verdict without the change

    def outcome(self):
        """`found`, the reason why it is harmless, or None for a survivor."""
        verdict, sound = self.judge(), self.sound()
        if any(finding.severity != "info" for finding in verdict.findings):
            return "found"
        name = self.name
        if not set(verdict.findings) <= set(sound.findings):
            name += " => note"
        elif not set(verdict.not_evaluated) <= set(sound.not_evaluated):
            name += " => not evaluated"
        return next((reason for pattern, reason in HARMLESS if re.search(pattern, name)), None)


def running_configurations(site):
    """With the plan in force, and without the spare ports, which makes a quick lab."""
    lab = Fabric(site).lab
    return {
        name: re.sub(
            rf"interface (?!(?:{'|'.join(switch.ports)})\n)\d+GE.*\n( .*\n)*#\n",
            "",
            lab.switches[name].configuration(),
        )
        for name, switch in site.switches.items()
    }


def on_named_profile(configuration):
    """PFC as a fabric that was set up by hand may have it."""
    named = configuration.replace("dcb pfc enable mode", "dcb pfc enable ROCE mode")
    return named.replace("\ndcb pfc\n", "\ndcb pfc\n#\ndcb pfc ROCE\n")


def imported(configurations, folder):
    (folder / "backups").mkdir()
    for name, text in configurations.items():
        (folder / "backups" / f"{name}.cfg").write_text(text)
    return folder / "backups"


class Subject:
    """Two leaves on two spines. `cabled` builds the lab, and `site` is what `verify` is given."""

    def __init__(self, dialect, origin, folder):
        plan = example("plan") | ({"ecn": _STATIC_ECN} if dialect == "V300-B" else {})
        self.cabled = self.site = clos_site(folder / "written", dialect, 2, 2, 2, plan=plan)
        self.configurations = running_configurations(self.cabled)
        if origin == "imported":
            self.configurations = {name: on_named_profile(text) for name, text in self.configurations.items()}
            models = [f"*={self.cabled.switches[LEAF].model.name}"]
            import_backups(imported(self.configurations, folder), folder / "imported", models=models)
            for name in ("hosts.yaml", "groups.yaml", "cabling.csv"):
                (folder / "imported" / name).write_text((folder / "written" / name).read_text())
            self.site = load_site(folder / "imported")
        cables = self.cabled.cables[LEAF].items()
        self.ports = [
            next(port for port, link in cables if link.other(LEAF).host == peer) for peer in ("gpu01", SPINE)
        ]
        lab = self._lab(self.configurations[LEAF])
        play(lab, "healthy", 1)
        self.earlier = self._read(lab, COUNTER_COMMANDS)
        lab.advance(150)  # longer than the queue counters can lag
        self.later = self._read(lab, ALL_COMMANDS)

    def _lab(self, configuration):
        return build_lab(self.cabled, self.configurations | {LEAF: configuration})

    def _read(self, lab, commands):
        found = {}
        for name in (LEAF, SPINE):
            terminal = lab.switches[name].terminal()
            terminal.send("screen-length 0 temporary")
            outputs = {
                each: terminal.send(each).text for each in commands_for(self.site.switches[name], commands)
            }
            found[name] = Snapshot(name, outputs, dict.fromkeys(outputs, lab.timeline.now()))
        return found

    def booted(self, configuration):
        snapshots = self._read(self._lab(configuration), ALL_COMMANDS)
        return verify(self.site, snapshots)

    def displayed(self, command, text):
        leaf = replace(self.later[LEAF], outputs={**self.later[LEAF].outputs, command: text})
        return verify(self.site, self.later | {LEAF: leaf}, self.earlier)

    def mutants(self):
        configuration = self.configurations[LEAF]
        idle = cache(partial(self.booted, configuration))
        busy = cache(partial(verify, self.site, self.later, self.earlier))
        for name, text in (
            *_changed_lines(configuration, self.ports),
            *_added_lines(configuration, self.ports),
        ):
            yield Mutant(name, partial(self.booted, text), idle)
        for command, reply in self.later[LEAF].outputs.items():
            repeats = command == show.ECN_THRESHOLDS and "ai-ecn enable" in configuration
            label = f"{command} under AI ECN" if repeats else command
            changed = _changed_labels if command in HEALTH_COMMANDS else _changed_values
            for name, text in changed(reply, self.ports) if command != show.CONFIGURATION else ():
                yield Mutant(f"{label} | {name}", partial(self.displayed, command, text), busy)


@cache
def subject(dialect, origin):
    with TemporaryDirectory() as folder:
        return Subject(dialect, origin, Path(folder))


def _with_line(lines, number, *new):
    return "\n".join([*lines[:number], *new, *lines[number + 1 :]]) + "\n"


def _changed_lines(configuration, ports):
    """A line goes with all that is indented below it. Each number and each known word is altered."""
    lines, block = configuration.splitlines(), ""
    for number, line in enumerate(lines):
        block = block if line.startswith(" ") else line
        if re.match(r" *#|!|return", line) or any(
            port not in ports for port in _PORT.findall(f"{block} {line}")
        ):
            continue
        name = f"{block} >{line}" if line != block else line
        depth = len(line) - len(line.lstrip())
        end = next(
            (n for n in range(number + 1, len(lines)) if not lines[n].startswith(" " * (depth + 1))),
            len(lines),
        )
        yield f"remove | {name}", _with_line([*lines[: number + 1], *lines[end:]], number)
        for word in re.finditer(r"\S+", line):
            others = (
                {str(int(word[0]) + 1), "0"} - {word[0]} if word[0].isdigit() else OPPOSITES.get(word[0], ())
            )
            for other in sorted(others):
                altered = line[: word.start()] + other + line[word.end() :]
                yield f"alter | {name} | {word[0]} to {other}", _with_line(lines, number, altered)


def added(configuration, port, on_port, on_switch):
    """Lines are separated by semicolons, and one that begins with a space belongs to the one before."""
    own = "".join(f" {line}\n" for line in on_port.split(";") if line)
    blocks = "".join(
        f"{line}\n" if line[0] == " " else f"#\n{line}\n" for line in on_switch.split(";") if line
    )
    with_port = configuration.replace(f"interface {port}\n", f"interface {port}\n{own}")
    return with_port.replace("#\nreturn", f"{blocks.replace('PORT', port)}#\nreturn")


def _added_lines(configuration, ports):
    for on_port, on_switch in ADDED:
        for port in ports if on_port or "PORT" in on_switch else ports[:1]:
            yield f"add | {port} | {on_port} | {on_switch}", added(configuration, port, on_port, on_switch)


def _changed_values(reply, ports):
    """Each row of `ports` is removed, and each of its values blanked and altered."""
    lines = reply.splitlines()
    for number, queue, values in _rows(lines, ports):
        line, about = lines[number], f"queue {queue}" if queue else "any queue"
        yield f"{about} | remove {line.strip()}", _with_line(lines, number)
        for heading, value in values:
            for other in ("", *_other_values(value[0])):
                altered = line[: value.start()] + other.rjust(len(value[0])) + line[value.end() :]
                yield (
                    f"{about} | {heading} | {value[0]} to {other or 'nothing'}",
                    _with_line(lines, number, altered),
                )


def _changed_labels(reply, ports):
    """In the uplink's block of `label : value`, each value is blanked and altered, and the block removed."""
    block = re.search(rf"(?ms)^ ?{ports[-1]} .*?(?=^ ?\d+GE|\Z)", reply)
    if not block:
        return
    yield "remove the port", reply[: block.start()] + reply[block.end() :]
    for found in _LABELLED.finditer(reply, *block.span()):
        for other in ("", *_other_values(found[2])):
            name = f"{found[1].strip()} | {found[2]} to {other or 'nothing'}"
            yield name, reply[: found.start(2)] + other + reply[found.end(2) :]


def _other_values(value):
    if value in OPPOSITES:
        return OPPOSITES[value]
    if not re.search(r"\d", value):
        return ("other",)
    first_number = partial(re.sub, r"\d+(\.\d+%)?", string=value, count=1)
    high = "99%" if re.fullmatch(r"[\d.]+%", value) else first_number(HUGE)
    low = "0%" if value.endswith("%") else first_number("0")
    return sorted({low, high} - {value})


def _rows(lines, ports):
    """Each line of values, with its queue, and each value with the heading or the label that it has."""
    is_table = any(_PORT.search(line) for line in lines)
    headings, port, queue = [], None, None
    for number, line in enumerate(lines):
        words = list(re.finditer(r"\S+", line))
        if not is_table:
            label, colon, _ = line.partition(": ")
            values = [word for word in words if word.start() > len(label)] if colon else words
            values = [word for word in values if colon or re.search(r"\d", word[0])]
            if values:
                yield number, None, [(label.strip() if colon else line.strip(), word) for word in values]
            continue
        if named := re.search(r"^(\S*\d/\d+/\d+|NULL0)|interface (\S+)$", line):
            port, queue = named[1] or named[2], None
        if re.match(r"\s*(Local )?Interface\b|\s*Queue +CIR", line):
            headings = list(
                re.finditer(r"(?:(?:PFC|ETS|Pass|Drop|Queue(?= Size)|Neighbor(?= [ID])) )?\S+", line)
            )
        if not words or not (named or re.match(r"\s+\*?\d", line)):
            continue
        values = [("Interface" if named and named[2] else _heading(headings, word), word) for word in words]
        if own := [word[0].lstrip("*") for heading, word in values if heading == "Queue"]:
            queue = own[0]
        elif not named:
            values = [(f"{heading}, second line", word) for heading, word in values]
        if port in ports and queue in (None, *_QUEUES):
            yield number, queue, values[-1:] if named and named[2] else values


def _heading(headings, word):
    """The nearest title, by its left or its right edge."""
    return min(
        headings, key=lambda each: min(abs(each.end() - word.end()), abs(each.start() - word.start()))
    )[0]
