"""Write files in the layout of a compiled model."""

import struct

MODEL_DEF, WEIGHTS, TASKS = 0, 1, 2


def _field(number, payload):
    size, length = len(payload), b""
    while size > 0x7F:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def om_bytes(soc=None, *, command_line=None, weights=b"\0", tasks=b"\0", wide=True):
    """A model that records `soc`. Old releases wrote the table that is not `wide`."""
    attributes = {"atc_version": "8.1.0", "atc_cmdline": command_line, "soc_version": soc}
    model_def = _field(1, b"model") + b"\x10\x01" + _field(7, b"\x0a\x05graph")
    for key, text in attributes.items():
        if text is not None:
            model_def += _field(11, _field(1, key.encode()) + _field(2, _field(2, text.encode())))
    partitions = {WEIGHTS: weights, MODEL_DEF: model_def, TASKS: tasks}
    table, offset = struct.pack("<I4x" if wide else "<I", len(partitions)), 0
    for kind, data in partitions.items():
        table += struct.pack("<I4xQQ" if wide else "<III", kind, offset, len(data))
        offset += len(data)
    body = table + b"".join(partitions.values())
    header = bytearray(256)
    struct.pack_into("<4sII", header, 0, b"IMOD", 256, 0x20000000)
    struct.pack_into("20s", header, 160, b"8.1.0")
    struct.pack_into("<Q" if wide else "<I", header, 184 if wide else 76, len(body))
    return bytes(header) + body
