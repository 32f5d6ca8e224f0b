"""A job's NICs as a table, which every format shares."""

from collections.abc import Sequence

from fabric.checks.live.diagnosis import JobNic

HEADINGS = (
    "NIC",
    "Switch port",
    "State",
    "Load",
    "Pauses/s from NIC",
    "Pauses/s to NIC",
    "Drops/s",
    "Marks/s",
    "Findings",
)
# The key in JSON, and the field of `PortRates`, which counts at the switch.
_FIGURES = {
    "load": "load",
    "pauses_from_nic": "received_rate",
    "pauses_to_nic": "transmitted_rate",
    "drop_rate": "drop_rate",
    "mark_rate": "mark_rate",
}


def spoken(word: str) -> str:
    return word.replace("-", " ")


def figures(nic: JobNic) -> dict[str, float | None]:
    return {key: getattr(nic.rates, field, None) for key, field in _FIGURES.items()}


def document(nic: JobNic) -> dict[str, object]:
    ends = {**nic.place._asdict(), "switch": nic.switch.host, "switch_port": nic.switch.port}
    return {**ends, "state": nic.state, **figures(nic), "findings": list(nic.codes)}


def cells(nic: JobNic) -> Sequence[str]:
    numbers = (
        "-" if value is None else format(value, ".0%" if key == "load" else ",.0f")
        for key, value in figures(nic).items()
    )
    return str(nic.place), str(nic.switch), spoken(nic.state), *numbers, ", ".join(nic.codes)


def sentence(nic: JobNic) -> str:
    """For formats that have no columns for the figures."""
    pairs = zip(HEADINGS[1:], cells(nic)[1:], strict=True)
    return "; ".join(f"{heading}: {cell}" for heading, cell in pairs if cell)
