"""Tables in the shape that `npu-smi info` prints."""

RULE = "+" + "=" * 90 + "+"


def info_table(names, *, version="25.2.0", health="OK", memory_mib=65536, processes=()):
    """One single-chip card for each name. A process is (card, pid, name, MiB)."""
    lines = [
        RULE,
        f"| npu-smi {version}            Version: {version} |",
        RULE,
        "| NPU   Name     | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|",
        "| Chip           | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |",
        RULE,
    ]
    for card, name in enumerate(names):
        lines += [
            f"| {card}     {name}    | {health}            | 91.5        40           0    / 0  |",
            f"| 0        | 0000:{card + 0xC1:02X}:00.0  | 7     0    / 0     3000 / {memory_mib} |",
            RULE,
        ]
    lines += ["| NPU     Chip   | Process id    | Process name   | Process memory(MB) |", RULE]
    lines += [f"| {card}    0  | {pid}  | {name}  | {mib} |" for card, pid, name, mib in processes]
    return "\n".join([*lines, RULE, ""])
