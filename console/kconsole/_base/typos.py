"""Names what people type into JSON and TOML, or an editor puts there, that a parser only stumbles over."""

from __future__ import annotations

import re

_CURLY = "[\u201c-\u201f\u2018-\u201b]"
_CURLY_CAUSE = 'a curly quote stands where a straight " belongs'
_ANYWHERE = {
    _CURLY: _CURLY_CAUSE,
    "```": "a Markdown code fence was pasted with it",
    r"\r(?!\n)": "its lines end in CR alone, not in LF or CRLF",
    r"[^\S \t\r\n]|[\u200b\ufeff]": "a no-break or invisible space stands where a plain one belongs",
}
_IN_JSON = {
    r"//|/\*|#": 'JSON has no comments, but a "$comment" key is ignored',
    r"(?<![\[{]),\s*[\]}]|(?<=,)\s*[\]}]": "JSON allows no trailing comma",
    "'": "JSON takes double quotes, not single ones",
    r"(True|False|None)\b": "JSON writes true, false and null in small letters",
}
_REACH = 500
"""How far before the fault its cause is looked for, in characters."""


def likely_cause(text: str, at: int, language: str) -> str | None:
    """Why a parser stopped at that index, if it is a known slip."""
    before = text[max(at - _REACH, 0) : at]
    for pattern, cause in (_ANYWHERE | (_IN_JSON if language == "JSON" else {})).items():
        if re.compile(pattern).match(before.rstrip() + text[at : at + _REACH], len(before.rstrip())):
            return cause
    # A curly quote at the end of a string leaves it open, so the parser stops further along the line.
    unclosed = re.search(rf"{_CURLY}\s*([:,\]}}]|$)", before.rpartition("\n")[2])
    return _CURLY_CAUSE if unclosed else None
