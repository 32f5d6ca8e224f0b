"""From a format's name to its text."""

import json
from pathlib import Path

from fabric.report import json_report, terminal
from fabric.report.document import Report


def for_path(path: Path | None) -> str:
    return "json" if path and path.suffix == ".json" else "text"


def render(report: Report, format: str) -> str:
    if format == "json":
        return json.dumps(json_report.document(report.verdict), indent=2, ensure_ascii=False)
    return terminal.styled(report).plain
