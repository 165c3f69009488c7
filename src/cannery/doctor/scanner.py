"""Find known phrases in a log of any size, in constant memory and with no notion of lines.

A search for each phrase would take too long, so long phrases are first sieved all at once: any
15 bytes cover one aligned 8-byte word, and looking those words up in a set is a single pass.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

_BLOCK = 1 << 18
OVERLAP = 1024
"""Each block is read with the end of the one before."""
_REACH = 700
"""No subject may be longer than this."""
_WORD = 8
_SIEVED = 2 * _WORD - 1
_SUBJECT_LIMIT = 200
_CONTEXT = 160
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")


class Phrase(NamedTuple):
    """Literal `text`, and a pattern with one group for the `subject` that follows it.

    With `before`, the subject precedes the text, and its pattern is matched right to left.
    """

    text: str
    subject: str | None = None
    before: bool = False


class Sighting(NamedTuple):
    """All the matches of a phrase with one subject, and the first line that has it."""

    phrase: Phrase
    subject: str
    times: int
    line_number: int
    line: str


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def scan(stream: Readable, phrases: Sequence[Phrase]) -> list[Sighting]:
    """The sightings in order of appearance, up to 200 subjects for each phrase."""
    tally, sieve = _Tally(), _Sieve(phrases)
    tail, line_number = b"", 1
    while block := stream.read(_BLOCK):
        window = tail + block
        window = _COLOUR.sub(b"", window) if b"\x1b" in window else window
        # A log copied from a web page has no-break spaces.
        window = window.replace(b"\xc2\xa0", b" ") if b"\xa0" in window else window
        for finder in sieve.candidates(window):
            tally.add(finder, window, line_number)
        # What lies in the overlap, whole or cut off by its edge, has been counted twice.
        for finder in sieve.candidates(tail):
            tally.subtract(finder, tail)
        tail = window[-OVERLAP:]
        line_number += window.count(b"\n", 0, len(window) - len(tail))
    return tally.sightings()


class _Finder:
    def __init__(self, phrase: Phrase) -> None:
        self.phrase, self.text = phrase, phrase.text.encode()
        self._step = -1 if phrase.before else 1
        subject = (phrase.subject or "()").encode()
        self._pattern = re.compile(re.escape(self.text[:: self._step]) + subject)

    def count(self, window: bytes) -> dict[bytes, int]:
        if self.phrase.subject is None:
            return {b"": times} if (times := window.count(self.text)) else {}
        if len(self.text) >= _WORD:  # only what is near it need be read by the slower pattern
            first, *others = window.split(self.text)
            if self.phrase.before:
                near = (part[-_REACH:] for part in (first, *others)[:-1])
                window = self.text.join((*near, b""))
            else:
                window = self.text.join((b"", *(part[:_REACH] for part in others)))
        found = Counter(self._pattern.findall(window[:: self._step]))
        return {subject[:: self._step]: times for subject, times in found.items()}

    def first_positions(self, window: bytes) -> dict[bytes, int]:
        matches = self._pattern.finditer(window[:: self._step])
        if self.phrase.before:
            return {match[1][::-1]: len(window) - match.end() for match in matches}
        return {match[1]: match.start() for match in reversed(list(matches))}


class _Sieve:
    def __init__(self, phrases: Iterable[Phrase]) -> None:
        # However a phrase is aligned, one of its eight sets of words is then in the window.
        self._alignments: dict[_Finder, list[set[int]]] = {
            _Finder(phrase): [set(_words(phrase.text.encode()[start:])) for start in range(_WORD)]
            if len(phrase.text) >= _SIEVED
            else [set()]
            for phrase in phrases
        }
        self._words = {w for sets in self._alignments.values() for words in sets for w in words}

    def candidates(self, window: bytes) -> Iterator[_Finder]:
        """The finders whose text may be in the window."""
        present = self._words.intersection(_words(window))
        return (f for f, sets in self._alignments.items() if any(map(present.issuperset, sets)))


def _words(data: bytes) -> Iterable[int]:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("Q")


class _Tally:
    def __init__(self) -> None:
        self._times: dict[Phrase, dict[bytes, int]] = {}
        self._first: dict[tuple[Phrase, bytes], tuple[int, str]] = {}

    def add(self, finder: _Finder, window: bytes, line_number: int) -> None:
        times = self._times.setdefault(finder.phrase, {})
        positions: dict[bytes, int] = {}
        for subject, count in finder.count(window).items():
            if subject not in times and len(times) < _SUBJECT_LIMIT:
                positions = positions or finder.first_positions(window)
                at = positions.get(subject, 0)
                place = line_number + window.count(b"\n", 0, at), _line_around(window, at)
                times[subject], self._first[finder.phrase, subject] = 0, place
            if subject in times:
                times[subject] += count

    def subtract(self, finder: _Finder, overlap: bytes) -> None:
        times = self._times.get(finder.phrase, {})
        for subject, count in finder.count(overlap).items():
            if subject in times:
                times[subject] -= count
                if times[subject] <= 0:
                    del times[subject]

    def sightings(self) -> list[Sighting]:
        found = (
            Sighting(phrase, subject.decode(errors="replace"), count, *self._first[phrase, subject])
            for phrase, times in self._times.items()
            for subject, count in times.items()
        )
        return sorted(found, key=lambda sighting: sighting.line_number)


def _line_around(window: bytes, at: int) -> str:
    before = re.split(rb"[\r\n]", window[max(0, at - _CONTEXT) : at])[-1]
    after = re.split(rb"[\r\n]", window[at : at + 2 * _CONTEXT])[0]
    return (before + after).decode("utf-8-sig", errors="replace").strip()
