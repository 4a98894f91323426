"""Numbers and names, for people to read."""

from collections.abc import Callable

from rich.cells import cell_len

MISSING = "-"


def shorten(text: str, width: int) -> str:
    """Cut out the middle, since names differ at both ends."""
    if cell_len(text) <= width:
        return text
    head, tail = text[: width * 2 // 5], text[len(text) - (width - 1 - width * 2 // 5) :]
    while (head or tail) and cell_len(head + tail) >= width:
        head, tail = (head[:-1], tail) if len(head) > len(tail) else (head, tail[1:])
    return f"{head}…{tail}"


def duration(picoseconds: float) -> str:
    for unit, size in (("s", 1e12), ("ms", 1e9), ("us", 1e6), ("ns", 1e3)):
        if abs(picoseconds) >= size:
            value = picoseconds / size
            return f"{value:.{2 if abs(value) < 9.995 else 1}f} {unit}"
    return f"{picoseconds:.0f} ps" if picoseconds else "0"


def size(byte_count: float) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if byte_count >= 1 << power:
            return f"{byte_count / (1 << power):.1f} {unit}"
    return f"{byte_count:.0f} B"


def or_missing(show: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: MISSING if value is None or value != value else show(value)


show_ps = or_missing(duration)
show_ms = or_missing(lambda value: duration(value * 1e9))
signed_ms = or_missing(lambda value: "+" * (value > 0) + show_ms(value))
show_bytes = or_missing(size)
show_count = or_missing("{:,.0f}".format)
show_percent = or_missing("{:.1f}%".format)
show_fraction = or_missing("{:.0%}".format)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def words(name: str) -> str:
    return name.replace("_", " ")
