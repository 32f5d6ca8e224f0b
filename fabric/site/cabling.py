"""The cabling list."""

import csv

from fabric.files import read_text
from fabric.findings import Place, Source
from fabric.site.model import Link
from fabric.site.ports import parse_port


def read_cabling(folder, hosts, problems):
    path = folder / "cabling.csv"
    if not path.exists():
        return ()
    return tuple(
        Link(
            *(Place(row[f"device_{e}"], parse_port(row[f"port_{e}"]) or row[f"port_{e}"]) for e in "ab"),
            float(row["length_m"]) if row.get("length_m") else None,
            row.get("kind") or "data",
            Source(str(path), line),
        )
        for line, row in enumerate(csv.DictReader(read_text(path).splitlines()), 2)
    )
