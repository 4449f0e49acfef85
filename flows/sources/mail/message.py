"""One message's headers and text. Attachments are never decoded."""

import re
from email.utils import mktime_tz, parsedate_tz

from fast_mail_parser import PyLazyMimePart, parse_email_tree

Headers = dict[str, str]

_CHARSET = re.compile(r"(?i)charset ?= ?[\"']?([\w.:-]+)")
# Mail programs send these supersets under the narrower names.
_SUPERSETS = {
    **dict.fromkeys(("us-ascii", "ascii"), "utf-8"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("ks_c_5601-1987", "euc-kr"), "cp949"),
    **{"iso-8859-1": "cp1252", "shift_jis": "cp932", "windows-874": "cp874", "iso-8859-8-i": "cp1255"},
}
# Dates outside 1971 to 2099 come from clocks that were never set.
_PLAUSIBLE = range(31_536_000, 4_102_444_800)


def parse(content: bytes) -> tuple[Headers, str, bool]:
    """The headers by their names in lower case, the text, and whether that is HTML. May raise ParseError."""
    root = parse_email_tree(content, mode="lazy")
    parts = _text_parts(root)
    # Later parts go on where a picture broke the text, or are the list's footer.
    kind = parts[0].content_type if parts else ""
    text = "\n\n".join(_decoded(part) for part in parts if part.content_type == kind)
    return _headers(root), text, kind == "text/html"


def seconds(date: str) -> int | None:
    """Unix time. A date without a zone is UTC."""
    try:
        parts = parsedate_tz(date)
        time = mktime_tz(parts) if parts else 0
    except (ValueError, OverflowError, IndexError):
        return None
    return time if time in _PLAUSIBLE else None


def _headers(part: PyLazyMimePart) -> Headers:
    return {name.lower(): values[0] for name, values in part.headers.items()}


def _text_parts(part: PyLazyMimePart) -> list[PyLazyMimePart]:
    if part.is_message or part.filename or (part.disposition or "").lower() == "attachment":
        return []
    if part.content_type in ("text/plain", "text/html"):
        return [part] if (part.content or b"").strip() else []
    found = [parts for parts in map(_text_parts, part.children) if parts]
    if part.content_type == "multipart/alternative":
        return min(found, key=lambda parts: parts[0].content_type != "text/plain", default=[])
    return [inner for parts in found for inner in parts]


def _decoded(part: PyLazyMimePart) -> str:
    stated = _CHARSET.search(_headers(part).get("content-type", ""))
    charset = stated[1].lower() if stated else "utf-8"
    content = part.content or b""
    try:
        # Through UTF-8, since some codecs let half of a surrogate pair pass.
        return content.decode(_SUPERSETS.get(charset, charset), "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):
        return content.decode(errors="replace")
