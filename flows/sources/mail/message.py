"""One message's headers and text. Attachments are never decoded."""

import binascii
import re
from email.utils import mktime_tz, parsedate_tz

import polars as pl
from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from flows.sources import times

Headers = dict[str, str]

_MAX_ENCODED_WORDS = 5000
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CHARSET = re.compile(r"(?i)charset ?= ?[\"']?([\w.:-]+)")
# Mail programs send these supersets under the narrower names.
_SUPERSETS = {
    **dict.fromkeys(("us-ascii", "ascii"), "utf-8"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("ks_c_5601-1987", "euc-kr"), "cp949"),
    **{"iso-8859-1": "cp1252", "shift_jis": "cp932", "windows-874": "cp874", "iso-8859-8-i": "cp1255"},
}
_YEAR_2100 = 4_102_444_800


def parse(content: bytes) -> tuple[Headers, str, bool]:
    """The headers by their names in lower case, the text, and whether that is HTML. May raise ParseError."""
    if len(content) > 2 * _MAX_ENCODED_WORDS and content.count(b"=?") > _MAX_ENCODED_WORDS:
        raise ParseError("too many encoded words")  # the parser takes quadratic time over them
    root = parse_email_tree(content, mode="lazy")
    headers, parts = _headers(root), _text_parts(root)
    is_html = bool(parts) and parts[0].content_type == "text/html"
    if parts and parts[0] is root:
        body = root.content or b""
        # The parser drops the bytes that should have been escaped and were not.
        if headers.get("content-transfer-encoding", "").lower() == "quoted-printable":
            body = binascii.a2b_qp(_BLANK_LINE.split(content, 1)[-1])
        return headers, _decoded(body, headers), is_html
    # Later parts go on where a picture broke the text, or are the list's footer.
    parts = [part for part in parts if part.content_type == parts[0].content_type]
    return headers, "\n\n".join(_decoded(part.content or b"", _headers(part)) for part in parts), is_html


def sent_at(dates: pl.Series) -> pl.Series:
    """Null for what is no date. One without a zone is UTC."""
    usual = dates.str.extract(r"^(?:\w{3}, +)?([0-9]{1,2} \w{3} [0-9]{4} [0-9:]{8} [+-][0-9]{4})")
    seconds = usual.str.to_datetime("%d %b %Y %T %z", strict=False, time_zone="UTC").dt.epoch("s")
    others = (seconds.is_null() & dates.is_not_null()).arg_true()
    seconds.scatter(others, pl.Series(map(_seconds, dates.gather(others)), dtype=pl.Int64))
    return pl.select(times.epoch(pl.when(seconds < _YEAR_2100).then(seconds))).to_series()


def _seconds(date: str) -> int | None:
    try:
        parts = parsedate_tz(date[:100])
        return min(max(mktime_tz(parts), 0), _YEAR_2100) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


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


def _decoded(content: bytes, headers: Headers) -> str:
    stated = _CHARSET.search(headers.get("content-type", ""))
    charset = stated[1].lower() if stated else "utf-8"
    try:
        # Through UTF-8, since some codecs let half of a surrogate pair pass.
        return content.decode(_SUPERSETS.get(charset, charset), "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):
        return content.decode(errors="replace")
