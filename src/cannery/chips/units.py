"""Size units. Like CANN's, they are powers of 1024 whether written kb or kib."""

from cannery.errors import UsageError

UNITS = {
    "b": 1,
    "bytes": 1,
    "kb": 1 << 10,
    "kib": 1 << 10,
    "mb": 1 << 20,
    "mib": 1 << 20,
    "gb": 1 << 30,
    "gib": 1 << 30,
}


def unit_size(unit: str) -> int:
    if (size := UNITS.get(str(unit).lower())) is None:
        raise UsageError(f"Unknown unit {unit!r}; choose from {', '.join(UNITS)}.")
    return size


def convert_size(size: int, unit: str) -> int | float:
    """`size` bytes in `unit`: an int where the result is whole."""
    whole, rest = divmod(size, unit_size(unit))
    return size / unit_size(unit) if rest else whole


def format_size(size: int) -> str:
    """`size` bytes for people, such as `192 KiB`."""
    for unit in ("GiB", "MiB", "KiB"):
        if size >= unit_size(unit):
            return f"{round(convert_size(size, unit), 2):g} {unit}"
    return f"{size} B"
