"""Read a small text file that may be anything: missing, a pipe, binary or huge."""

import errno
import os
import stat


def read_text(path: str, limit: int = 1 << 20) -> str:
    """The file's text. Every failure is an OSError whose `strerror` names the cause."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would hang
        raise OSError(errno.EINVAL, "not a regular file", path)
    with open(path, "rb") as file:
        return decode(file.read(limit + 1), path, limit)


def decode(data: bytes, name: str, limit: int) -> str:
    """UTF-8, with or without a BOM. What we look for is ASCII, so other bytes may be replaced."""
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"larger than the limit of {limit >> 20} MiB", name)
    if b"\0" in data:
        raise OSError(errno.EILSEQ, "binary or UTF-16, not UTF-8 text", name)
    return data.decode("utf-8-sig", errors="replace")
