"""What a report is made from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fabric.findings import Verdict

if TYPE_CHECKING:
    from fabric.site.model import Site


@dataclass(frozen=True)
class Report:
    title: str  # the command, such as "verify"
    verdict: Verdict
    site: "Site | None" = None
