"""The files that a new inventory folder starts with."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from fabric import resources
from fabric.files import read_text
from fabric.site.clos import Clos, clos_files
from fabric.site.save import write_new_files, yaml_text

Preset = Literal["vendor", "ascend", "nvidia"]

_EXAMPLE_FILES = ("plan.yaml", "hosts.yaml", "groups.yaml", "defaults.yaml", "cabling.csv")
_EXAMPLE_SHAPE = Clos(leaves=3, spines=1, servers_per_leaf=3, leaf_model="CE8861-4C-EI")


def init(folder: Path, preset: Preset = "vendor", clos: Clos | None = None) -> list[Path]:
    """Write the example, with the preset's plan and, if given, another fabric. Nothing is overwritten."""
    files = {name: read_text(resources.folder("inventory") / name) for name in _EXAMPLE_FILES}
    if preset != "vendor":
        files["plan.yaml"] = read_text(resources.folder("templates") / "init" / f"{preset}.yaml")
    if preset == "ascend":
        clos = replace(clos or _EXAMPLE_SHAPE, nic="ascend")
    if clos:
        files |= clos_files(clos)
        if clos.planes > 1:
            files["plan.yaml"] += "\n" + yaml_text({"topology": {"planes": clos.planes}})
    return write_new_files(folder, files)
