"""From a format's name to its text."""

from importlib import import_module

from fabric.report.document import Report

_MODULES = {
    "text": "terminal",
    "json": "json_report",
    "junit": "junit",
    "markdown": "markdown",
    "csv": "csv_report",
    "prometheus": "prometheus",
    "html": "html.page",
}
ENDINGS = {
    ".json": "json",
    ".xml": "junit",
    ".md": "markdown",
    ".csv": "csv",
    ".prom": "prometheus",
    ".html": "html",
    ".htm": "html",
}


def render(report: Report, format: str) -> str:
    text: str = import_module(f"fabric.report.{_MODULES[format]}").render(report)
    return text
