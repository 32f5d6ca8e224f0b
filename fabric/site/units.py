"""Buffer sizes, as plans and switches state them."""

from typing import Literal, NamedTuple

KB = 1024
MB = 1024 * KB

Unit = Literal["dynamic", "cells", "bytes", "percent"]


class Size(NamedTuple):
    """`dynamic` is an index for a share of the free buffer; its meaning differs between dialects."""

    value: int
    unit: Unit

    def __str__(self) -> str:
        if self.unit == "dynamic":
            return f"dynamic {self.value}"
        if self.unit == "bytes" and self.value and self.value % KB == 0:
            return f"{self.value // KB} KB"
        return f"{self.value} {self.unit}"


def size_of(value: int, unit: str) -> Size:
    """The size for a number and the switch's word for its unit."""
    match unit:
        case "dynamic":
            return Size(value, "dynamic")
        case "cells":
            return Size(value, "cells")
        case _:
            return Size(value * {"bytes": 1, "kbytes": KB, "mbytes": MB}[unit], "bytes")


def kilobytes(count: int) -> Size:
    return Size(count * KB, "bytes")
