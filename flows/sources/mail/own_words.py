"""What the author of a mail wrote, without what was quoted, pasted or appended.

Each run of quoted lines first shrinks to one mark. The rules then work on a frame of the lines that are left,
where a `passage` is what stands between two quotations. Polars' patterns take linear time.
"""

import polars as pl

from flows.sources import prose
from flows.sources.mail import phrases

_MARK = ">"
_BREAK = "\ue000"  # an empty line, which `prose.from_html` would drop
# Besides ">", Emacs quotes with "|" or with initials.
_QUOTE = r"[ \t?]*(?:>|\|[ >|]|[A-Za-z]{1,12}>[ >])"
# A mail program that wraps a quoted line may leave its tail without the mark.
_QUOTATION = rf"(?m)^(?:{_QUOTE}(?:.{{60,}}[^.?!:\n]\n[^\s\p{{Lu}}\p{{Lo}}>].*\n>)*.*\n)+"
_BLOCKS = "(?m)" + "|".join(
    (
        r"^-{5,} next part -{5,}$(?s:.*)",
        r"^-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash:.*\n)*",
        r"^-----BEGIN PGP (?s:.*?)(?:^-----END PGP.*|\z)",
        r"^```[^`\n]*\n(?s:.*?)(?:^```|^>$|\z)",
        r"^---\n(?:.*\n){0,60}? \S.* \| +(?:\d|Bin).*\n",
        r"^(?:diff -|Index: |--- \S.*\n\+\+\+ |@@ -\d).*\n"
        r"(?:(?:[-+ \t@\\=].*|(?:diff|index|new|deleted|old|rename|similarity|Binary) .*)?\n)*",
    )
)
_ASIDES = r"\[\[alternative [^\]\n]{1,50}\]\]|<(?:mailto|tel):[^<>\n]*>|\[(?:cid|image):[^\[\]\n]*\]"
_STAMP = r"[0-9]:[0-9][0-9]|(?-u:\b)(?:19|20)[0-9][0-9](?-u:\b)|[0-9][/.][0-9]{1,2}[/.][0-9][0-9]"
_ADDRESS = r"\S(?:@| at )[\w-]+\.\w|@end[i|]ng"
_SNIP = r"(?i)^(?:\||[<\[(-]+ ?(?:snip\w*|cut|\.\.\.|…) ?[>\])-]+|\.\.\.)$"
_CODE = "|".join(
    (
        r"[{}]$|\);$|^[})\]]+[,;]?$|^(?:#[^0-9]|//|/\*|\\[a-z]+\{|[$%] |sudo |<[a-z/?!][^:@]*>$)",
        r"^[\w.$:\[\]-]+ ?(?:[-+:]?=|<-) ?\S|^[\w.$:]+\(.*[),;]$",
        r"^\[ *[0-9][0-9.:, -]*\] +[^h]|^[0-9-]{10}[ T][0-9:]{8}|^File \".*\", line|^Traceback ",
        r"^\*+ .*\.\.\.(?: |$)|^\*{2,3} [a-z]|^\S+: (?:warning|error):",
        r"^(?:\w*(?:Error|Exception)|ERROR|Warning|WARNING|error|warning)(?::| in .*:)",
        r"^(?:def|class) \w+(?:\(.*)?:$|^(?:from \S+ )?import [\w.]+(?: as \w+)?$",
        r"^[A-Z][A-Za-z-]*-by: |^(?:Cc|Fixes|Link|Closes|From): ",
    )
)
# These may also stand inside a sentence.
_HINTS = r"<-|%>%| -> .* -> |\s--?[A-Za-z]\S* +-\S+ +-|\.\w+:[0-9]+[:)]|0x[0-9a-f]{6}"
# A word of running text, in any script. Scripts without spaces have their punctuation inside.
_WORD = r"(?:^| )[(\"'“‘*_¿¡]*\p{L}[\p{L}\p{M}'’?\ufffd，。、？！：-]*[)\"'”’*_]*[.,;:!?]*\)?(?: |$)"
# Names, titles and addresses have few words in lower case.
_SENTENCE = r"(?:^| )(?:[\p{Ll}\p{Lo}][\p{L}\p{M}'’]*,? (?:.* )?){3}[\p{Ll}\p{Lo}]|\p{Lo}{12}"
_POSTSCRIPT = r"(?i)^\(?(?:(?:p\.? ?){1,2}s|n\.?b|btw|edit)(?-u:\b)|^\[[0-9*]+\]"
_SIGNED = (
    r"^[-~/* ]*(?:\w{2,4}\. )?(?<first>[\w?]{2,})"
    r"(?:(?:[ -][\w?]{1,3}\.?){0,2}[ -](?<last>[\p{Lu}?][\w?]+)(?:[,*]| *[^\w\s':]|\s\s|$)|\.?$)"
)
_FIELD = r"^[A-Z][\w/@-]*(?: \w+)?: +\S"
_SIGNATURE_LINES = 15

_LINE = pl.col("line")
_IS_QUOTED = _LINE == _MARK


def own_words(mails: pl.DataFrame) -> pl.Series:
    """The text of each mail, from its `body`, `is_html`, `author`, `author_name` and `subject`."""
    mails = mails.with_row_index("mail")
    lines = _without_originals(_lines(mails))
    lines = _without_code(_without_signatures(lines, mails))
    lines = _without_habits(lines, mails)
    texts = (
        lines.with_columns(pl.when(_starts("paragraph")).then("\n" + _LINE).otherwise(_LINE).alias("line"))
        .group_by("mail")
        .agg(text=_LINE.str.join("\n").str.strip_chars())
    )
    return mails.join(texts, on="mail", how="left", maintain_order="left")["text"].fill_null("")


def _lines(mails: pl.DataFrame) -> pl.DataFrame:
    body = pl.col("body")
    page = (
        pl.when("is_html")
        .then(body)
        .str.replace_all(r"\s+", " ")
        .str.replace_all(r"(?i)<blockquote", "<p>| </p><blockquote")
        .str.replace_all(r"(?i)</p>|<br[ /]*> ?<br[ /]*>|<div[^<>]*> ?<br[ /]*>", f"${{0}}<br>{_BREAK}<br>")
    )
    text = pl.coalesce(prose.from_html(page).str.replace_all(_BREAK, ""), body) + "\n"
    text = text.str.replace_many({"\r": "", "\xa0": " ", "\u200b": "", "\ufeff": ""})
    text = text.str.replace_all(_QUOTATION, _MARK + "\n").str.replace_all(_BLOCKS, "\n")
    lines = mails.select("mail", line=text.str.replace_all(_ASIDES, "").str.split("\n")).explode("line")
    lines = lines.with_columns(_LINE.str.strip_chars().str.strip_chars_start("? ")).with_columns(
        pl.when(_LINE.str.contains(_SNIP)).then(pl.lit(_MARK)).otherwise(_LINE).alias("line")
    )
    is_gap = _LINE.str.contains(r"^(?:|[^\p{L}\p{N}]{8,})$")
    starts = _starts("mail") | _IS_QUOTED | _IS_QUOTED.shift(fill_value=False)
    return (
        lines.with_columns(is_gap=is_gap, starts=starts)
        .with_columns(
            passage=pl.col("starts").cum_sum(), paragraph=(pl.col("starts") | pl.col("is_gap")).cum_sum()
        )
        .filter(~pl.col("is_gap"))
        .select("mail", "passage", "paragraph", "line")
    )


def _without_originals(lines: pl.DataFrame) -> pl.DataFrame:
    """Drops what introduces another's message, and that message too if nothing marks its lines."""
    wrote, stamped, addressed = pl.col("wrote"), pl.col("stamped"), pl.col("addressed")
    lines = lines.with_columns(
        wrote=_LINE.str.contains(rf"{phrases.WROTE}(?: ?[:：]+| .{{0,120}}:)$"),
        stamped=_LINE.str.contains(_STAMP),
        addressed=_LINE.str.contains(_ADDRESS),
        is_from=_LINE.str.contains(rf"^\*?{phrases.FROM}[ ?]?[:：]"),
        is_header=_LINE.str.contains(rf"^\*?{phrases.HEADER}[ ?]?[:：]"),
        is_banner=_LINE.str.contains(rf"^(?:-{{2,}} ?|Begin ){phrases.ORIGINAL}"),
        leads=_near(_IS_QUOTED, 1, "mail"),
    )
    # An attribution may be wrapped. It starts at the line with the date.
    ends = wrote | (pl.col("leads") & addressed & _LINE.str.contains("[:：]$"))
    lines = lines.with_columns(ends=ends).with_columns(
        opens=stamped & _LINE.str.contains(r"[^.?!]$|[ap]\.m\.$") & ~pl.col("ends"),
        is_tail=pl.col("ends") & ~stamped,
    )
    opens, is_tail, ends = pl.col("opens"), pl.col("is_tail"), pl.col("ends")
    is_dated = stamped | _near(opens, -1) | _near(opens, -2)
    has_address = addressed | _near(addressed, -1)
    is_sure = ends & is_dated & (has_address | _LINE.str.contains(r"^On .*[0-9]:[0-9].*wrote:$"))
    is_bare = _LINE.str.contains(rf"^(?:\S+ ){{0,6}}{phrases.WROTE} ?[:：]$")
    is_end = is_sure | (ends & pl.col("leads") & (is_dated | has_address | is_bare))
    is_headers = pl.col("is_from") & pl.any_horizontal(_near(pl.col("is_header"), n, "mail") for n in (1, 2))
    is_headers |= pl.col("is_banner")
    lines = lines.with_columns(is_end=is_end, is_opener=is_sure | is_headers, is_headers=is_headers)
    is_tail &= pl.col("is_end")
    is_wrapped = (opens & (_near(is_tail, 1) | _near(is_tail, 2))) | (_near(opens, -1) & _near(is_tail, 1))
    # Below the author's words, an original without marks runs to the end, whatever it quotes in turn.
    is_original = _since(pl.col("is_opener"), "passage")
    is_unmarked = pl.col("is_headers") | (pl.col("is_opener") & ~pl.col("leads"))
    is_unmarked &= ~_since(_starts("mail"), "paragraph") | (pl.col("is_banner") & ~_starts("mail"))
    is_dropped = pl.col("is_end") | is_wrapped | is_original | _since(is_unmarked, "mail") | _IS_QUOTED
    return lines.filter(~is_dropped).select("mail", "passage", "paragraph", "line")


def _without_signatures(lines: pl.DataFrame, mails: pl.DataFrame) -> pl.DataFrame:
    lines = lines.with_columns(
        legal=_LINE.str.count_matches(phrases.LEGAL), is_footer=_LINE.str.contains(phrases.FOOTER)
    )
    is_legal = pl.col("legal").sum().over("paragraph") >= 3
    is_legal &= _LINE.str.contains(phrases.THIS_MESSAGE).any().over("paragraph")
    is_signature = _since(_LINE.is_in(["--", "- --"]), "passage")
    lines = lines.filter(~(is_signature | is_legal | _since(pl.col("is_footer"), "paragraph")))

    # Below a closing only sentences are still the message, and below the author's name only a postscript.
    names = pl.lit(" " + _comparable(mails["author_name"]).str.replace_all(r"[^\w?]+", " ") + " ")
    lines = lines.with_columns(is_sentence=_LINE.str.contains(_SENTENCE))
    short = pl.when(~pl.col("is_sentence") & (_LINE.str.len_bytes() < 100)).then(_LINE)
    lines = lines.with_columns(short.str.extract_groups(_SIGNED).alias("name")).unnest("name")
    is_name = pl.all_horizontal(
        names.gather("mail").str.contains(" " + word.map_batches(_comparable, pl.String) + " ", literal=True)
        for word in (pl.col("first"), pl.coalesce("last", "first"))
    )
    is_closing = short.str.contains(rf"^{phrases.CLOSING}(?:[,.! ]*|, +-?\p{{Lu}}\S*)$")
    lines = lines.with_columns(
        is_name=is_name.fill_null(False) & ~_starts("mail"),
        signs=(is_name | is_closing).fill_null(False) & ~_starts("mail"),
        is_postscript=_LINE.str.contains(_POSTSCRIPT),
    )
    says_more = pl.col("is_sentence") | pl.col("is_postscript") | _LINE.str.contains(r" \p{Ll}+[.!?]$")
    goes_on = _since(says_more, "paragraph") & ~pl.col("signs")
    goes_on &= ~_since(pl.col("is_name"), "passage") | _since(pl.col("is_postscript"), "passage")
    is_kept = goes_on | ~_since(pl.col("signs"), "passage")
    return lines.filter(is_kept).select("mail", "paragraph", "line", "is_sentence")


def _without_code(lines: pl.DataFrame) -> pl.DataFrame:
    """Code and logs are known by their signs, or by having few plain words. A paragraph's lines vote."""
    # With two spaces between them, neighbouring words each have their own.
    spaced = _LINE.str.replace_all(r"<?https?://\S+", "link").str.replace_all(r"\s+", "  ")
    lines = lines.with_columns(spaced=spaced).with_columns(
        words=pl.col("spaced").str.count_matches(_WORD),
        tokens=pl.col("spaced").str.count_matches("  ", literal=True) + 1,
        has_signs=_LINE.str.contains(_CODE),
    )
    words, tokens, has_signs = pl.col("words"), pl.col("tokens"), pl.col("has_signs")
    is_prose = pl.col("is_sentence") & (words >= 0.7 * tokens)
    is_block = pl.len().over("paragraph") > 1
    is_sparse = (words < 0.5 * tokens) & (is_block | _LINE.str.contains(r"[=(\[</_$\\|]"))
    is_sparse |= is_block & _LINE.str.contains(_FIELD)
    is_sparse &= ~pl.col("is_sentence") & ~_LINE.str.contains(r"\p{Lo}{4}|^\+1")
    is_odd = has_signs | is_sparse | (~is_prose & _LINE.str.contains(_HINTS))
    is_pasted = is_odd.mean().over("paragraph") >= 0.5
    is_code = pl.when(is_pasted).then(has_signs | ~is_prose).otherwise(has_signs & ~is_prose)
    return lines.filter(~is_code).select("mail", "paragraph", "line", "is_sentence")


def _without_habits(lines: pl.DataFrame, mails: pl.DataFrame) -> pl.DataFrame:
    """Drops the last lines of a mail if its author, or several others, also end other threads with them."""
    lines = lines.with_row_index("place").with_columns(key=_LINE.hash())
    last = lines.filter(pl.col("mail").ne_missing(pl.col("mail").shift(-_SIGNATURE_LINES))).join(
        mails.select("mail", pl.col("author", "subject").hash()), on="mail", maintain_order="left"
    )
    last = last.filter(pl.col("key").is_duplicated())
    threads = pl.col("subject").n_unique()
    is_habit = threads.over("key", "author") >= 2 + pl.col("is_sentence")
    is_footer = (threads.over("key") >= 5) & (pl.col("author").n_unique().over("key") >= 5)
    is_own = ~pl.col("place").is_in(last.filter(is_habit | is_footer)["place"].implode())
    # A mail of nothing but such lines says again what was said before.
    end = pl.when(is_own).then("place").max().over("mail")
    return lines.filter((pl.col("place") <= end).fill_null(True))


def _comparable(names: pl.Series) -> pl.Series:
    # Pipermail writes "?" for a letter with an accent.
    return names.str.to_lowercase().str.replace_all("[À-ɏ]", "?")


def _starts(unit: str) -> pl.Expr:
    return pl.col(unit).ne_missing(pl.col(unit).shift())


def _near(holds: pl.Expr, distance: int, unit: str = "paragraph") -> pl.Expr:
    """Whether it holds for the line so far below, in the same unit."""
    is_same = pl.col(unit) == pl.col(unit).shift(-distance)
    return (holds.shift(-distance) & is_same).fill_null(False)


def _since(holds: pl.Expr, unit: str) -> pl.Expr:
    """Whether it holds for this line or one above it, in the same unit."""
    return pl.when(holds).then(unit).forward_fill().eq_missing(pl.col(unit))
