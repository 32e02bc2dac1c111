"""Text from agents, shown so that nothing in it hides from the reader.

Characters that draw nothing or reorder their neighbours, and padding that pushes text out of sight, become marks such
as ⟨U+202E⟩ and ⟨400 spaces⟩. Only the presentation changes; what is stored and executed stays as it was.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_GAP = 11
LONGEST_INDENT = 40
MOST_LINE_BREAKS = 3
MOST_ACCENTS = 4

_SPACES = " \t\u00a0\u202f\u3000"
_EMOJI = (
    "[\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    "\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
# England, Scotland and Wales are the only flags spelt with tag characters. Any other tag sequence is a hidden message.
_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
)
_PIECES = re.compile(
    f"(?P<emoji>{_FLAGS}|[0-9#*]\ufe0f\u20e3|{_EMOJI}[\ufe0e\ufe0f]?(?:\u200d{_EMOJI}\ufe0f?)*)"
    f"|(?P<blank>(?:[{_SPACES}\n]|\r\n){{2,}})"
    "|(?P<other>(?!\r\n)[^ -~\t\n])"
)
# Letters, marks and symbols by their category, yet they draw nothing.
_INKLESS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
# Arabic, Syriac and the Indic scripts need a joiner or non-joiner to spell ordinary words.
_JOINING = re.compile("[\u0620-\u074f\u0900-\u0dff]")


class Piece(NamedTuple):
    text: str
    is_mark: bool


def visible(text: str) -> str:
    """The text with whatever would hide in it spelt out. Safe to apply twice."""
    return "".join(piece.text for piece in pieces(text))


def one_line(text: str) -> str:
    """For a terminal, where a line break could pass for another line of the output."""
    return " ".join(visible(text).split())


def pieces(text: str) -> Iterator[Piece]:
    """The text in order, as stretches to show unchanged and marks that stand for what was hidden."""
    shown = accents = end = 0
    for match in _PIECES.finditer(text):
        is_accent = match.lastgroup == "other" and unicodedata.category(match[0]) in ("Mn", "Me")
        accents = (accents + 1 if match.start() == end else 1) if is_accent else 0
        end = match.end()
        if match.lastgroup == "blank":
            replacement = _padding(match[0], opens_text=match.start() == 0)
        elif match.lastgroup == "other" and (accents > MOST_ACCENTS or _hides(text, match.start())):
            replacement = [Piece(f"⟨U+{ord(match[0]):04X}⟩", True)]
        else:
            continue
        if replacement:
            yield Piece(text[shown : match.start()], False)
            yield from replacement
            shown = end
    yield Piece(text[shown:], False)


def _hides(text: str, index: int) -> bool:
    character = text[index]
    if character in "\u200c\u200d":
        return not (index and _JOINING.match(text, index - 1) and _JOINING.match(text, index + 1))
    if character in _SPACES:
        return False
    return unicodedata.category(character)[0] in "CZ" or bool(_INKLESS.match(character))


def _padding(blank: str, *, opens_text: bool) -> list[Piece]:
    """Marks for a run of white space, or nothing if it is ordinary layout."""
    lines = blank.replace("\r\n", "\n").split("\n")
    breaks = len(lines) - 1
    limits = [LONGEST_INDENT if opens_text else LONGEST_GAP] + [LONGEST_INDENT] * breaks
    too_wide = [len(line.expandtabs(4)) > limit for line, limit in zip(lines, limits, strict=True)]
    if breaks > MOST_LINE_BREAKS:
        spaces = sum(map(len, lines))
        also = f", {spaces} spaces" if spaces else ""
        return [Piece(f"⟨{breaks} line breaks{also}⟩", True), Piece("\n", False)]
    if not any(too_wide):
        return []
    marked = []
    for line, wide in zip(lines, too_wide, strict=True):
        unit = "tabs" if set(line) == {"\t"} else "spaces"
        marked += [Piece(f"⟨{len(line)} {unit}⟩", True) if wide else Piece(line, False), Piece("\n", False)]
    return marked[:-1]
