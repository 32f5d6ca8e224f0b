"""What a user asks of a training job, and which requests are legal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from fabric.errors import InputError
from fabric.findings import Finding
from fabric.jobs.kubernetes import DNS_LABEL, LABEL_LIMIT
from fabric.words import listed

TASK = "default-test"
MAX_NODES = 100_000


class Hardware(NamedTuple):
    title: str
    accelerator_type: str
    npus: tuple[int, ...]  # on one server; a distributed job takes the last on each node
    default_npus: int


class Framework(NamedTuple):
    variable: str
    container: str


HARDWARE = {
    "a800": Hardware("a full Atlas 800", "module", (1, 2, 4, 8), 8),
    "a800-half": Hardware("a half-populated Atlas 800", "half", (1, 2, 4), 4),
    "a300t": Hardware("a server with Atlas 300T cards", "card", (1, 2), 1),
}
FRAMEWORKS = {
    "tensorflow": Framework("Tensorflow", "tf"),
    "pytorch": Framework("PyTorch", "pytorch"),
    "mindspore": Framework("MindSpore", "mindspore"),
}

_NUMBER = r"(?=[0-9.]*[1-9])[0-9]{1,15}(\.[0-9]{1,3})?"
_NFS_PATH = (r"/[^\x00-\x1f\x7f]*", "an absolute path on the NFS server, such as /export/code")
_FORMS = {
    "namespace": (rf"(?=.{{1,63}}$){DNS_LABEL}", "at most 63 lower-case letters, digits and inner `-`"),
    "image": (r"[A-Za-z0-9\[][-\w.:/@\[\]]*", "an image such as registry.example.com/train:1.0"),
    "nfs_server": (r"[\w\[:][-\w.:\[\]]*", "a host name or an address, without a path"),
    "code_path": _NFS_PATH,
    "data_path": _NFS_PATH,
    "output_path": _NFS_PATH,
    "cpu": (rf"{_NUMBER}|[1-9][0-9]{{0,8}}m", "cores, such as 16 or 0.5, or thousandths, such as 100m"),
    "memory": (rf"{_NUMBER}([KMGTP]i|[kMGTP])?", "bytes, or a size such as 512Mi or 100Gi"),
}


@dataclass(frozen=True)
class JobRequest:
    """Raises InputError, with every problem at once, unless the request is legal."""

    name: str
    framework: str
    image: str
    nfs_server: str
    code_path: str
    data_path: str
    output_path: str
    script: str  # relative to the code folder
    arguments: tuple[str, ...] = ()
    kind: str = "vcjob"
    hardware: str = "a800"
    arch: str = "arm"
    nodes: int = 1
    npus: int | None = None  # on each node
    code_dir: str = ""  # under /job/code
    namespace: str = "vcjob"
    cpu: str | None = None
    memory: str | None = None
    highest_tier: int | None = None

    def __post_init__(self) -> None:
        if problems := [*_wrong_counts(self), *_wrong_name(self), *_wrong_text(self)]:
            raise InputError.of(Finding(InputError.code, "error", *problem) for problem in problems)

    @property
    def npus_per_node(self) -> int:
        hardware = HARDWARE[self.hardware]
        return self.npus or (hardware.default_npus if self.nodes == 1 else hardware.npus[-1])

    @property
    def code_folder(self) -> PurePosixPath:
        return PurePosixPath("/job/code", self.code_dir)


Problems = Iterator[tuple[str, str]]


def _wrong_counts(request: JobRequest) -> Problems:
    hardware, nodes, npus = HARDWARE[request.hardware], request.nodes, request.npus
    choices = listed(hardware.npus, "or")
    if not 1 <= nodes <= MAX_NODES:
        yield f"a job cannot run on {nodes} nodes", f"use 1 to {MAX_NODES}"
    if nodes > 1 and npus not in (None, hardware.npus[-1]):
        message = f"a job on {nodes} nodes takes all {hardware.npus[-1]} NPUs of {hardware.title}, not {npus}"
        yield message, f"use `--npus {hardware.npus[-1]}`, or `--nodes 1` with {choices}"
    elif npus not in (None, *hardware.npus):
        yield f"a job cannot take {npus} NPUs of {hardware.title}", f"use {choices}"
    if request.highest_tier is not None and request.kind != "vcjob":
        yield "a Deployment cannot ask for a network tier", "use `--kind vcjob`, or `--place`"
    elif request.highest_tier not in (None, 1, 2, 3, 4):
        yield f"there is no network tier {request.highest_tier}", "use 1 (leaf), 2 (spine), 3 (core) or 4"


def _wrong_name(request: JobRequest) -> Problems:
    """The name also names a Service, an environment variable and, with a suffix, each pod."""
    name = request.name
    longest = LABEL_LIMIT - (len(f"-{TASK}-{request.nodes - 1}") if request.kind == "vcjob" else 0)
    if len(name) > longest or not re.fullmatch(rf"(?=[a-z]){DNS_LABEL}", name):
        help = f"use at most {longest} lower-case letters, digits and inner `-`, starting with a letter"
        yield f"`{name}` cannot name a job", help
    elif name == "framework":
        yield "the job's name would replace the variable `framework`", "choose another name"


def _wrong_text(request: JobRequest) -> Problems:
    for name, (form, legal) in _FORMS.items():
        if (value := getattr(request, name)) is not None and not re.fullmatch(form, value, re.ASCII):
            yield f"`--{name.replace('_', '-')}` cannot be `{value}`", f"give {legal}"
    if ".." in request.code_folder.parts or not request.code_folder.is_relative_to("/job/code"):
        yield f"`--code-dir {request.code_dir}` is not under /job/code", "give a folder inside `--code-path`"
    if not request.script or request.script.startswith("/"):
        yield (
            f"`--script` cannot be `{request.script}`",
            "give its path from the code folder, such as train.py",
        )
    paths = (request.code_dir, request.script, request.code_path, request.data_path, request.output_path)
    if re.search("[\0\ud800-\udfff]", "".join((*paths, *request.arguments))):
        yield "a path or an argument is not UTF-8 text", "check the terminal's encoding"
