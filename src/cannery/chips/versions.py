"""Order Huawei's version strings, which are not PEP 440: 8.0.T63, 8.1.RC1, 9.0.0-beta.1."""

import re

_RELEASED, _NUMBER = 1, 2
_TEST_BUILD, _CANDIDATE, _PREVIEW = -2, -1, 0


def version_key(version: str) -> tuple[tuple[int, int], ...]:
    """Sorts 8.0.T63 < 8.0.RC2.alpha001 < 8.0.RC2 < 8.0.RC2.2 < 8.0.0 < 8.1.RC1."""
    ranks = {"": _NUMBER, "rc": _CANDIDATE, "t": _TEST_BUILD}
    parts = re.findall(r"([a-z]*)\.?(\d{1,18})", version.lower())
    return (*((ranks.get(word, _PREVIEW), int(number)) for word, number in parts), (_RELEASED, 0))
