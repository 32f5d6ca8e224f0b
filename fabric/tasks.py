"""Nornir tasks for your own runbooks. Each works on the site's switch of the Nornir host's name.

They only read. A change needs waves and an undo across switches, so call `fabric.apply` for it.
"""

from glob import escape

from nornir.core.task import Result, Task

from fabric import api
from fabric.findings import Verdict
from fabric.report.change_text import paste_text
from fabric.report.wording import plain
from fabric.site.model import Site
from fabric.transport.options import Options


def diff_switch(task: Task, site: Site, ssh: Options | None = None) -> Result:
    """`result` is the `Change`, `diff` its commands, and `changed` says that there are some."""
    comparison = api.diff(site, limit=escape(task.host.name), ssh=ssh or Options())
    change = next(change for change in comparison.changes if change.switch.name == task.host.name)
    failed = comparison.verdict.status != "pass"
    text = _text(comparison.verdict) if failed else paste_text([change], explained=True)
    return Result(task.host, result=change, changed=bool(change.stages), diff=text, failed=failed)


def verify_switch(
    task: Task, site: Site, ssh: Options | None = None, interval: float | None = None
) -> Result:
    """`result` is the `Verdict`. The task fails unless that is "pass"."""
    verdict = api.verify(site, limit=escape(task.host.name), interval=interval, ssh=ssh or Options()).verdict
    return Result(task.host, result=verdict, diff=_text(verdict), failed=verdict.status != "pass")


def _text(verdict: Verdict) -> str:
    return "\n".join(plain(finding, finding.where) for finding in verdict.findings)
