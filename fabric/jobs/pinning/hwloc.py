"""A machine from the XML of `lstopo --of xml`, formats 1 to 3."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers.expat import ErrorString

from fabric.errors import InputError
from fabric.files import MIB, read_text
from fabric.findings import Source
from fabric.jobs.pinning.machine import CpuSet, Machine, PciDevice, assemble, device_kind

SIZE_LIMIT = 16 * MIB
DEPTH_LIMIT = 64
CPU_LIMIT = 16384

_HELP = "write the file with `lstopo-no-graphics --of xml FILE`"
_PCI_TYPE = re.compile(r"([0-9a-f]{4}) \[([0-9a-f]{4}):([0-9a-f]{4})\]", re.IGNORECASE)
_DRIVER_NAMES = ("nvml", "rsmi", "cuda")  # the management libraries' numbers first
_NETWORK, _OPENFABRICS = 2, 3  # osdev_type before format 3
_NETWORK_BIT, _OPENFABRICS_BIT = 16, 32


def read_machine(path: Path) -> Machine:
    text = read_text(path, SIZE_LIMIT)
    try:
        if "<!ENTITY" in text:
            raise ValueError("it declares XML entities")
        return _machine(fromstring(text.lstrip()))
    except ParseError as error:
        line = error.position[0] + text.removesuffix(text.lstrip()).count("\n")
        message = f"the topology is not well-formed XML: {ErrorString(error.code)}"
        raise InputError(message, _HELP, Source(str(path), line)) from None
    except ValueError as error:
        raise InputError(f"this is no hwloc topology: {error}", _HELP, Source(str(path))) from None


def _machine(root: Element) -> Machine:
    if root.tag != "topology":
        raise ValueError("its root element is not `topology`")
    objects = list(_walk(root, ()))

    def of_type(*types: str) -> list[Element]:
        return [element for element, _ in objects if _type(element) in types]

    cores = [cpus for element in of_type("Core") or of_type("PU") if (cpus := _cpus(element))]
    if not cores:
        raise ValueError("it has no cores")
    if len(frozenset().union(*cores)) != sum(map(len, cores)):
        raise ValueError("two cores claim the same CPU")
    info = {item.get("name"): item.get("value", "") for item in root.iter("info")}
    type_is_mask = root.get("version", "1").startswith("3")
    return assemble(
        model=info.get("DMIProductName") or info.get("CPUModel") or "unknown machine",
        host=info.get("HostName") or "unknown host",
        cores=cores,
        packages=[_cpus(element) for element in of_type("Package", "Socket")],
        numa={_number(element, "os_index"): _cpus(element) for element in of_type("NUMANode")},
        caches=[_cpus(element) for element in of_type("L3Cache")],
        devices=[device for found in objects if (device := _device(*found, type_is_mask))],
    )


def _walk(parent: Element, above: tuple[Element, ...]) -> Iterator[tuple[Element, tuple[Element, ...]]]:
    if len(above) > DEPTH_LIMIT:
        raise ValueError(f"objects are nested more than {DEPTH_LIMIT} deep")
    for element in parent.iterfind("object"):
        yield element, above
        yield from _walk(element, (*above, element))


def _type(element: Element) -> str:
    kind = element.get("type", "")
    return f"L{element.get('depth')}Cache" if kind == "Cache" else kind


def _number(element: Element, attribute: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", value := element.get(attribute, "0")):
        raise ValueError(f"`{attribute}` of a {_type(element)} is not a number")
    return int(value)


def _cpus(element: Element) -> CpuSet:
    """A cpuset is 32-bit words, the most significant first; an empty word is zero."""
    words = element.get("cpuset", "").split(",")
    if len(words) * 32 > CPU_LIMIT:
        raise ValueError(f"a cpuset is longer than the limit of {CPU_LIMIT} CPUs")
    if not all(re.fullmatch(r"((0x)?[0-9a-f]{1,8})?", word, re.IGNORECASE) for word in words):
        raise ValueError(f"the cpuset of a {_type(element)} is not hexadecimal")
    masks = enumerate(int(word or "0", 16) for word in reversed(words))
    return frozenset(at * 32 + bit for at, bits in masks if bits for bit in range(32) if bits >> bit & 1)


def _device(element: Element, above: tuple[Element, ...], type_is_mask: bool) -> PciDevice | None:
    if _type(element) != "PCIDev":
        return None
    if not (identity := _PCI_TYPE.match(element.get("pci_type", ""))):
        raise ValueError(f"the PCI device {element.get('pci_busid', 'without an address')} has no `pci_type`")
    pci_class, vendor, product = (int(field, 16) for field in identity.groups())
    children = {child.get("name", ""): _number(child, "osdev_type") for child in element.iterfind("object")}
    number = _driver_number(list(children))
    kind = device_kind(pci_class, vendor, product) or ("GPU" if number is not None else None)
    if kind is None:
        return None

    def named(code: int, bit: int) -> str | None:
        names = (name for name, value in children.items() if (value & bit if type_is_mask else value == code))
        return next(names, None)

    return PciDevice(
        kind,
        vendor,
        address=element.get("pci_busid", ""),
        cpus=next((_cpus(parent) for parent in reversed(above) if parent.get("cpuset")), frozenset()),
        bridges=tuple(
            parent.get("pci_busid") or parent.get("bridge_pci", "")
            for parent in above
            if _type(parent) == "Bridge"
        ),
        number=number,
        rdma=named(_OPENFABRICS, _OPENFABRICS_BIT),
        netdev=named(_NETWORK, _NETWORK_BIT),
    )


def _driver_number(names: list[str]) -> int | None:
    matches = (re.fullmatch(rf"{driver}([0-9]{{1,4}})", name) for driver in _DRIVER_NAMES for name in names)
    return next((int(match[1]) for match in matches if match), None)
