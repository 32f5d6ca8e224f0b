"""Blocks that the lab keeps as text, such as `bgp 65001` with its families: reading and editing them."""

from collections.abc import Callable
from itertools import takewhile

from fabric.lab.config import Config, TextBlock

Lines = tuple[str, ...]
_INNER_VIEWS = (" #", " area ", " ipv4-family ", " ipv6-family ", " l2vpn-family ")


def headers(config: Config, start: str) -> list[str]:
    """The top-level lines that begin with these words."""
    return [line for block in config.sections for line in block.lines if f"{line} ".startswith(f"{start} ")]


def body(config: Config, header: str) -> Lines:
    """All that is indented under a top-level line."""
    lines = next((block.lines for block in config.sections if header in block.lines), (header,))
    return tuple(takewhile(lambda line: line[0] == " ", lines[lines.index(header) + 1 :]))


def settings(config: Config, header: str, inner: str = "") -> Lines:
    """The lines of a view, or of a view inside it, without their indent."""
    lines = body(config, header)
    return tuple(line.strip() for line in lines[_span(lines, inner)])


def edited(config: Config, header: str, change: Callable[[Lines], Lines], inner: str = "") -> Config:
    """With the settings of a view changed. The view is made if it is not there."""
    lines = body(config, header)
    if inner and f" {inner}" not in lines:
        lines += (" #", f" {inner}")
    span, indent = _span(lines, inner), "  " if inner else " "
    changed = (indent + line for line in change(settings(config, header, inner)))
    return replaced(config, header, (header, *lines[: span.start], *changed, *lines[span.stop :]))


def replaced(config: Config, header: str, lines: Lines) -> Config:
    """With these lines in place of a top-level line and its body, or at the end."""
    sections = list(config.sections)
    for index, block in enumerate(sections):
        if header in block.lines:
            start = block.lines.index(header)
            rest = block.lines[start + 1 + len(body(config, header)) :]
            sections[index] = block._replace(lines=(*block.lines[:start], *lines, *rest))
            break
    else:
        sections.append(TextBlock(lines, after_interfaces=True))
    return config._replace(sections=tuple(block for block in sections if block.lines))


def _span(lines: Lines, inner: str) -> slice:
    if not inner:
        return slice(0, len(list(takewhile(lambda line: not line.startswith(_INNER_VIEWS), lines))))
    if f" {inner}" not in lines:
        return slice(0, 0)
    start = lines.index(f" {inner}") + 1
    return slice(start, start + len(list(takewhile(lambda line: line[:2] == "  ", lines[start:]))))
