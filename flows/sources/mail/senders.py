"""Who wrote a message, however the list or its archive has rewritten the sender."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from flows.sources.mail.message import Headers

_LONGEST = 1000
_WORD = r"[^\s<>(),;:\"\[\]]{1,200}"
# Between the two halves: "@", Mailman's " at " in its languages, or two words with letters struck out.
_ADDRESS = re.compile(
    rf"(?<![^\s<(,;:\[])({_WORD})(?:(?P<lossy> (?:@end[i|]ng [f|]rom|m@i[il]i@g o[fi]{{2}}) )"
    rf"| (?:at|AT|en|em|op|na|à|bei) (?={_WORD}\.\w)|\(a\)|@)({_WORD})"
)
_MAILBOXES = re.compile(r'(?:"[^"]*"|[^,])+')
_VIA = re.compile(r"(?:---)?['\"]? \(?via .*")
_SHARED = re.compile(r"(?:notifications?|no-?reply|do-?not-?reply|jira)@")
# These services keep the address inside their own.
_WRAPPED = re.compile(r"(.+)=(?:40(.+)@dmarc\..+|(.+)@groups\.io)")
_SURNAME_FIRST = re.compile(r"([^\s,]+), ([^,]+)")
_STRUCK_OUT = str.maketrans(dict.fromkeys("asn.@", "_") | dict.fromkeys("fil", "|"))


class Sender(NamedTuple):
    id: str | None
    name: str | None
    is_lossy: bool = False


def sender(headers: Headers) -> Sender:
    stated = mailbox(headers.get("from", "")[:_LONGEST])
    address, name = stated.id or "", stated.name or ""
    via = _VIA.search(name) if "via " in name else None
    is_shared = bool(_SHARED.match(address))
    is_the_list = address in list_addresses(headers)
    if address and not (via or is_the_list or is_shared or "x-original-from" in headers):
        return stated
    name = _without_via(name)
    if not is_shared and (found := _original(headers, name, address)):
        return found._replace(name=name or found.name)
    # Some archives put the author's address back, and leave the name as the list wrote it.
    local = address.partition("@")[0]
    is_own = any(word in local for word in re.findall(r"\w{3,}", name.lower()))
    is_own = is_own and not (is_the_list or is_shared or (via and local in via[0].lower()))
    return stated._replace(name=name or None) if is_own or not name else Sender(name.lower(), name)


@lru_cache(maxsize=1 << 14)
def mailbox(text: str) -> Sender:
    """The address and name in "Name <address>" or "address (Name)"."""
    bracket = text.rfind("<")
    found = _ADDRESS.search(text, max(bracket, 0)) or _ADDRESS.search(text)
    if not found:
        return Sender(None, _name(text))
    before, after = text[: found.start()].rstrip("< "), text[found.end() :].strip().lstrip("> ")
    name = _name(before) or _name(after[1:].removesuffix(")") if after.startswith("(") else "")
    local, host = found[1].lower(), found[3].lower()
    if found["lossy"]:
        return Sender(folded(local, host), name, is_lossy=True)
    address = f"{local}@{host}".removesuffix(".invalid")
    if wrapped := _WRAPPED.fullmatch(address):
        address = f"{unquote(wrapped[1].replace('=', '%'))}@{wrapped[2] or wrapped[3]}"
        name = _without_via(name or "") or None
    return Sender(address, name)


def folded(local: str, host: str) -> str:
    """What is left of an address under every way of striking letters out of it."""
    return f"{local.translate(_STRUCK_OUT)}@{host.translate(_STRUCK_OUT)}"


def list_addresses(headers: Headers) -> frozenset[str]:
    return _list_addresses(headers.get("list-post"), headers.get("x-beenthere"), headers.get("list-id"))


@lru_cache(maxsize=1 << 10)
def _list_addresses(post: str | None, been_there: str | None, list_id: str | None) -> frozenset[str]:
    by_id = (list_id or "").rpartition("<")[2].replace(".", "@", 1)
    texts = f"{post or ''},{been_there or ''},{by_id}"[:_LONGEST].split(",")
    return frozenset(filter(None, (mailbox(text).id for text in texts)))


def _original(headers: Headers, name: str, rewritten: str) -> Sender | None:
    lists = {None, rewritten, *list_addresses(headers)}
    for header in ("x-original-from", "x-original-sender", "x-mailfrom", "reply-to", "cc"):
        entries = _MAILBOXES.findall(headers.get(header, "")[: 10 * _LONGEST])
        others = [found for entry in entries if (found := mailbox(entry[:_LONGEST])).id not in lists]
        # Anyone may be sent a copy or the replies: there it takes the author's name, or no name at all.
        named = [other for other in others if other.name == name]
        unnamed = [other for other in others if not other.name and header != "cc"]
        if fitting := (others if header.startswith("x-") else named or unnamed):
            return fitting[0]
    return None


def _name(text: str) -> str | None:
    name = " ".join(re.sub(r'[\\"]', "", text).split()).strip("'")
    return None if _ADDRESS.fullmatch(name) else _in_order(name) or None


def _without_via(name: str) -> str:
    return _in_order(_VIA.sub("", name).strip("'\" "))


def _in_order(name: str) -> str:
    found = _SURNAME_FIRST.fullmatch(name)
    return f"{found[2]} {found[1]}" if found and not _VIA.search(name) else name
