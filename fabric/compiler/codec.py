"""A `Stage` as JSON values, for journals and saved changes."""

from collections.abc import Mapping
from typing import Any

from fabric.compiler.change import IMPACTS, Stage
from fabric.compiler.render import checked
from fabric.qos.codec import dump_state, load_state
from fabric.vrp.commands import Line


def dump_stage(stage: Stage) -> dict[str, Any]:
    return {
        "purpose": stage.purpose,
        "lines": [list(line) for line in stage.lines],
        "needs": [impact for impact in IMPACTS if impact in stage.needs],
        "when": stage.when,
        "save": stage.save,
        "reboot": stage.reboot,
        "before": dump_state(stage.before),
        "after": dump_state(stage.after),
    }


def load_stage(stored: Mapping[str, Any]) -> Stage:
    """Raises KeyError, TypeError or ValueError on anything that `dump_stage` did not write."""
    return Stage(
        stored["purpose"],
        tuple(Line(checked(text), *views) for text, *views in stored["lines"]),
        load_state(stored["before"]),
        load_state(stored["after"]),
        frozenset(stored["needs"]),
        stored["when"],
        stored["save"],
        stored["reboot"],
    )
