"""A lossless queue's thresholds, which each dialect spells in its own way."""

from fabric.lab.config import Buffer, Interface, Size, put
from fabric.lab.edit import Editor
from fabric.lab.registry import Commands

COMMANDS = Commands()
_QUEUE = "dcb pfc buffer queue=0-{top_lossless}"
_V200_UNITS = "cells|bytes|kbytes|mbytes"
_V200_OFFSET = f"[xon offset offset=0-99999999 offset_unit={_V200_UNITS}]"
_B_OFFSET = "[xon offset offset=1-30720 [offset_unit=kbytes|mbytes]]"

DEFAULTS = {
    # V200's default xoff is not published; the lab shows one, but prints whatever is typed.
    "V200": Buffer(
        Size(10, "cells"), Size(100, "cells"), Size(4, "dynamic"), Size(20, "cells"), Size(250, "cells")
    ),
    "V300-A": Buffer(xon=Size(100, "kbytes"), xoff=Size(125, "kbytes")),
    "V300-B": Buffer(
        Size(1600, "bytes"), Size(640, "bytes"), Size(3, "dynamic"), Size(6, "kbytes"), Size(256, "kbytes")
    ),
}
_DISTINCT_ON_B = {"guaranteed": 30, "xoff": 28, "hdrm": 31}


def _store(edit: Editor, interface: Interface, queue: int, **changes: Size | None) -> Interface:
    buffer = dict(interface.buffers).get(queue, Buffer())._replace(**changes)
    if "B" in edit.model.dialect.tags and not edit.loading:
        _check_variety(edit, changes)
    return interface._replace(buffers=put(interface.buffers, queue, buffer if any(buffer) else None))


def _check_variety(edit: Editor, changes: dict[str, Size | None]) -> None:
    for name, most in _DISTINCT_ON_B.items():
        if changes.get(name):
            shapes = {port.buffers for port in edit.interfaces}
            used = {getattr(buffer, name) for buffers in shapes for _, buffer in buffers} - {None}
            edit.require(len(used | {changes[name]}) <= most, f"Too many different {name} settings.")


def _check_kbytes(edit: Editor, size: Size, most: int, argument: str) -> None:
    edit.check(size.unit == "dynamic" or size.in_bytes() <= most * 1024, argument)


@COMMANDS.interface(
    f"{_QUEUE} xoff unit=dynamic xoff=0-10 {_V200_OFFSET}",
    f"{_QUEUE} xoff static xoff=1-99999999 unit={_V200_UNITS} {_V200_OFFSET}",
    only="V200",
)
def v200_xoff(
    edit: Editor,
    interface: Interface,
    queue: int,
    xoff: int,
    unit: str,
    offset: int = 0,
    offset_unit: str = "",
) -> Interface:
    given = Size(offset, offset_unit) if offset_unit else None
    return _store(edit, interface, queue, xoff=Size(xoff, unit), offset=given)


@COMMANDS.interface(f"{_QUEUE} name=guaranteed|hdrm size=0-99999999 unit={_V200_UNITS}", only="V200")
@COMMANDS.interface(f"{_QUEUE} name=hdrm size=16-30720 [unit=kbytes]", only="B")
def set_size(
    edit: Editor, interface: Interface, queue: int, name: str, size: int, unit: str = "kbytes"
) -> Interface:
    is_default = Size(size, unit) == getattr(DEFAULTS[edit.model.dialect.name], name)
    return _store(edit, interface, queue, **{name: None if is_default else Size(size, unit)})


@COMMANDS.interface(f"{_QUEUE} guaranteed size=1-25600 [unit=bytes|kbytes]", only="B")
def b_guaranteed(edit: Editor, interface: Interface, queue: int, size: int, unit: str = "bytes") -> Interface:
    edit.check(640 <= Size(size, unit).in_bytes() <= 25600, "size")
    return set_size(edit, interface, queue, "guaranteed", size, unit)


@COMMANDS.interface(
    f"{_QUEUE} xoff unit=dynamic xoff=1-12 {_B_OFFSET}",
    f"{_QUEUE} xoff static xoff=1-30720 [unit=kbytes|mbytes] {_B_OFFSET}",
    only="B",
)
def b_xoff(
    edit: Editor,
    interface: Interface,
    queue: int,
    xoff: int,
    unit: str = "kbytes",
    offset: int | None = None,
    offset_unit: str = "kbytes",
) -> Interface:
    default = DEFAULTS["V300-B"]
    threshold, gap = Size(xoff, unit), Size(offset, offset_unit) if offset else None
    _check_kbytes(edit, threshold, 30720, "xoff")
    if gap:
        _check_kbytes(edit, gap, 30720, "offset")
        edit.require(
            unit == "dynamic" or gap.in_bytes() < threshold.in_bytes(), "The offset must be below xoff."
        )
    gap = None if gap == default.offset else gap
    return _store(
        edit, interface, queue, xoff=threshold if gap or threshold != default.xoff else None, offset=gap
    )


@COMMANDS.interface(
    f"[undo=undo] {_QUEUE} xon xon_unit=dynamic xon=0-10 xoff unit=dynamic xoff=0-10",
    f"[undo=undo] {_QUEUE} xon static xon=1-6144 xon_unit=kbytes|mbytes "
    "xoff static xoff=1-6144 unit=kbytes|mbytes",
    only="A",
)
def a_thresholds(
    edit: Editor,
    interface: Interface,
    queue: int,
    xon: int,
    xon_unit: str,
    xoff: int,
    unit: str,
    undo: str = "",
) -> Interface:
    resume, pause, default = Size(xon, xon_unit), Size(xoff, unit), DEFAULTS["V300-A"]
    _check_kbytes(edit, resume, 6144, "xon")
    _check_kbytes(edit, pause, 6144, "xoff")
    edit.require(unit == "dynamic" or resume.in_bytes() <= pause.in_bytes(), "Xon cannot exceed xoff.")
    given = Buffer(xon=resume, xoff=pause)
    if undo:
        running = dict(interface.buffers).get(queue, given)
        edit.require(_amounts(given) == _amounts(running), "These thresholds are not the configured ones.")
    return interface._replace(
        buffers=put(interface.buffers, queue, None if undo or given == default else given)
    )


def _amounts(buffer: Buffer) -> list[Size | int]:
    return [size if size.unit == "dynamic" else size.in_bytes() for size in buffer if size]


@COMMANDS.interface(f"undo {_QUEUE} name=xoff|hdrm|guaranteed", only="B")
def reset_one(edit: Editor, interface: Interface, queue: int, name: str) -> Interface:
    return _store(edit, interface, queue, **dict.fromkeys(("xoff", "offset") if name == "xoff" else (name,)))


@COMMANDS.interface(f"undo {_QUEUE}", only="V200 B")
@COMMANDS.interface("undo dcb pfc buffer", only="B")
def reset_all(edit: Editor, interface: Interface, queue: int | None = None) -> Interface:
    return interface._replace(buffers=() if queue is None else put(interface.buffers, queue, None))
