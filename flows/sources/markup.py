"""What a post's text holds by convention: reposts, quotes, mentions and hashtags."""

import polars as pl

# On X, the name in "RT @name.Text" or "@name-led" ends early; "name.bsky.social" and "name@host.org" go on.
_HANDLE = r"[A-Za-z0-9_]+(?:(?:@[a-z0-9-]+|(?:-[a-z0-9]+)*)(?:\.[a-z0-9-]+)*\.[a-z]{2,}(?-u:\b))?"
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}(?-u:\b)"
_REPOST = rf"^\s*RT @({_HANDLE})"
_QUOTE = rf"(?:^|\s)QT @({_HANDLE})"
QUOTED_TEXT = r"(?s)(?:^|\s)QT @.*"
QUOTED_LINES = r"(?m)(?:^[ \t]*|(?<lead>^RT @\S+ ))(?:>|&gt;).*\n?"
# What follows one of these is another person's words: a repost, a quote, or a link in Weibo's chains.
_CITING = r"(?:(?:^|\s|[\"“])[QRM]T:? ?@|//\s?@)"
_CITED = r"[\w.@-]*\w"
_FORUM_QUOTE = r'\[quote="?'
_QUOTED_ID = r"/status/([0-9]+)\S*\s+(?:https?://\S+\s+)*QT @"
_MENTION = rf"(?:^|[^A-Za-z0-9_/@=])@[A-Za-z0-9_]+(?:[.-][A-Za-z0-9_]+)*(?:@{_HOST})?"
_REDDIT_MENTION = r"(?:^|[\s(\[])/?u/[A-Za-z0-9_\\-]{3,}"
_HASHTAG = r"(?:^|[^A-Za-z0-9_&/#=])[#＃][\p{N}_]*\p{L}[\p{L}\p{M}\p{N}_]*"


def reposted_handle(text: pl.Expr) -> pl.Expr:
    return "@" + _group(text, "RT @", _REPOST)


def quoted_handle(text: pl.Expr) -> pl.Expr:
    return "@" + _group(text, "QT @", _QUOTE)


def quoted_id(text: pl.Expr) -> pl.Expr:
    return _group(text, "QT @", _QUOTED_ID)


def cited_handles(text: pl.Expr) -> pl.Expr:
    """Each "@name" whose words the text repeats."""
    found = text.str.extract_all(f"(?:{_CITING}|{_FORUM_QUOTE}){_CITED}")
    named = found.list.eval(pl.element().str.replace(f"^(?:{_CITING}|{_FORUM_QUOTE})", "@"))
    # A name may also end at a full stop or a hyphen.
    return pl.concat_list(named, named.list.eval(pl.element().str.extract(r"^(@\w+)")))


def citations_of(handle: str) -> str:
    """A pattern for the words that a text takes from "@name", with the link to where they stood."""
    name = pl.escape_regex(handle.removeprefix("@"))
    link = rf"\s*https?://\S+/{name}/status/\S+"
    return rf"(?is){link}|{_CITING}{name}\b.*|{_FORUM_QUOTE}{name}\b.*?(?:\[/quote\]|$)"


def quoted_passages(text: pl.Expr) -> pl.Expr:
    """All that the text marks as someone else's words."""
    return text.str.extract_all(rf"{QUOTED_LINES}|(?s:{_CITING}.*|{_FORUM_QUOTE}.*)").list.join("\n")


def before_citations(text: pl.Expr) -> pl.Expr:
    """The text without links to posts and without what it cites, unless it starts with that."""
    unlinked = text.str.replace_all(r"https?://\S+/status/\S+", "")
    return unlinked.str.replace(rf"(?s)(\S)\s*{_CITING}.*", "${1}")


def own_words(text: pl.Expr) -> pl.Expr:
    """The text up to whatever it quotes; null for a repost."""
    before_quote = _only_with(text, "QT @").str.replace(QUOTED_TEXT, "")
    return pl.when(reposted_handle(text).is_null()).then(pl.coalesce(before_quote, text))


def mentions(text: pl.Expr) -> pl.Expr:
    found = _only_with(text, "@").str.extract_all(_MENTION)
    return found.list.eval(pl.element().str.replace("^[^@]", ""))


def shortest_reading(mention: pl.Expr) -> pl.Expr:
    """Whom "@name-led" names where handles hold no hyphens or dots."""
    return pl.coalesce(mention.str.extract(f"^(@{_HANDLE})"), mention)


def reddit_mentions(text: pl.Expr) -> pl.Expr:
    found = _only_with(text, "u/").str.extract_all(_REDDIT_MENTION)
    return found.list.eval("@" + pl.element().str.replace_all(r"^\W*u/|\\", ""))


def hashtags(text: pl.Expr) -> pl.Expr:
    has_sign = text.str.contains("[#＃]")
    found = pl.when(has_sign).then(text).str.replace_all(r"https?://\S+", " ").str.extract_all(_HASHTAG)
    return found.list.eval(pl.element().str.replace("^[^#＃]?[#＃]", ""))


def _only_with(text: pl.Expr, sign: str) -> pl.Expr:
    # A search for plain bytes spares most texts the pattern.
    return pl.when(text.str.contains(sign, literal=True)).then(text)


def _group(text: pl.Expr, sign: str, pattern: str) -> pl.Expr:
    return _only_with(text, sign).str.extract(pattern)


def titled(title: pl.Expr, body: pl.Expr) -> pl.Expr:
    """A title and a body as one text. Either may be absent."""
    return pl.concat_str(unless_deleted(title), unless_deleted(body), separator="\n\n", ignore_nulls=True)


def unless_deleted(text: pl.Expr) -> pl.Expr:
    # `set` on the computed column, where `when` would evaluate `text` once for each test.
    return text.map_batches(
        lambda s: s.set((s == "") | (s == "[deleted]") | (s == "[removed]"), None), pl.String
    )
