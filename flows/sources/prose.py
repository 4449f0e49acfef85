"""An author's own words, as plain text: without markup, code, or what they quote."""

import html
from collections.abc import Callable

import polars as pl
import pyromark
from lxml import etree

# ">.<" is a face, ">5" a number and ">!" opens a spoiler.
_QUOTED_LINES = r"(?m)^[ \t]*>+(?:[ \t\p{L}\"“'‘*\[(@…].*|\.\..*)?\r?$\n?"
# A quotation that runs to the end, and an emoji's name.
_CHAT_ONLY = r"(?ms)^>>>\s.*|\B:[a-z+-][a-z0-9_+-]+:\B"
_FORUM_BLOCKS = r"(?i)\[(/?)(?:quote|code|img)(?:[= ][^\]\n]{0,200})?\]"
_FORUM_TAGS = r"(?i)\[/?(?:b|i|u|s|url|color|size|font|list|center|spoiler|details)(?:=[^\]\n]{0,200})?\]"
_BLOCK_STARTS = r"(?i)</?(?:br|p|li|tr|td|th|h[1-6]|pre|div|blockquote|aside|summary)\b"
_NOT_OWN_TAGS = ("blockquote", "aside", "pre", "code", "script", "style", "svg", "head", "template")
# A picture's caption, a formula, and the link that stands in for a quoted post.
_NOT_OWN_CLASSES = ("meta", "math", "quote-inline")
_NOT_OWN_CLASS = f'class="(?:{"|".join(_NOT_OWN_CLASSES)})"'
_NOT_OWN_ELEMENTS = etree.XPath("|".join(f"//*[@class='{name}']" for name in _NOT_OWN_CLASSES))
# Most posts have only these, whose words all stay. They are spared the parser, at a third of its time.
_SIMPLE_TAGS = r'(?:</?(?:p|br|a|span|i|b|em|strong|ul|ol|li|h[1-6]|hr|img)(?: [a-z-]+="[^"]*")* ?/?>)+'
_EXTENSIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
_MARKDOWN_SIGNS = r"(?m)[`]|\]\(|\*\*|~~|\\[_*#\[]|</?[a-zA-Z!][^<>]*>|<!--|^#{1,6} |\n\r?\n(?: {4}|\t)"
# Where nothing says that a text has markup, only what no one types otherwise shows it.
_SURELY_MARKDOWN = r"(?m)```|`[^`\s][^`\n]*[^`\s]`(?:\W|$)|\]\((?:https?://|/)|\*\*\w[^*\n]*\*\*"
_SURELY_HTML = (
    r"(?i)^\s*<(?:p|div|aside|blockquote|pre|h[1-6]|ul|ol)(?: [^<>]*)?>|<br ?/?>|\S<p>|<a [^<>]*href=.*</a>"
)


def from_html(text: pl.Expr) -> pl.Expr:
    return without_quoted_lines(text.map_batches(_html_texts, pl.String))


def from_markdown(text: pl.Expr) -> pl.Expr:
    # Quoted lines go first, since Markdown takes an answer right below one for more of the quotation.
    return without_quoted_lines(text).map_batches(_markdown_texts, pl.String)


def from_chat(text: pl.Expr) -> pl.Expr:
    """A chat's Markdown has no HTML, and its blocks of code may start and end within a line."""
    plain = text.str.replace_all(_CHAT_ONLY, "").str.strip_chars()
    return from_markdown(plain.str.replace_many({"```": "\n```\n", "<": "&lt;"}))


def from_unknown(text: pl.Expr) -> pl.Expr:
    """Each text as the markup that it shows, if any. One that would be left empty is kept."""

    def read(texts: pl.Series) -> pl.Series:
        is_html = texts.str.contains(_SURELY_HTML)
        plain = _where(_where(texts, is_html, _html_texts), ~is_html, _unescape)
        own = _without_forum_code(plain)
        own = _where(own, own.str.contains(_QUOTED_LINES), _unquoted)
        own = _where(own, own.str.contains(_SURELY_MARKDOWN) & ~is_html, _rendered)
        return own.zip_with(own != "", plain)

    return text.map_batches(read, pl.String)


def without_quoted_lines(text: pl.Expr) -> pl.Expr:
    return text.map_batches(
        lambda texts: _where(texts, texts.str.contains(">", literal=True), _unquoted), pl.String
    )


def without_forum_code(text: pl.Expr) -> pl.Expr:
    return text.map_batches(_without_forum_code, pl.String)


def unescape(text: pl.Expr) -> pl.Expr:
    return text.map_batches(_unescape, pl.String)


def _where(texts: pl.Series, is_due: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Most texts have no markup, and are spared the parsers."""
    rows = is_due.arg_true()
    return texts.clone().scatter(rows, change(texts.gather(rows))) if len(rows) else texts


def _unquoted(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(_QUOTED_LINES, "").str.strip_chars()


def _unescape(texts: pl.Series, times: int = 2) -> pl.Series:
    """Exporters often escape twice."""
    entities = texts.str.extract_all(r"&(?:amp;)?#?[A-Za-z0-9]{1,10};").explode().drop_nulls().unique()
    letters = {entity: entity for entity in sorted(entities, key=len, reverse=True)}
    for _ in range(times):
        letters = {entity: html.unescape(text) for entity, text in letters.items()}
    return texts.str.replace_many(letters, leftmost=True) if letters else texts


def _without_forum_code(texts: pl.Series) -> pl.Series:
    def cut(coded: pl.Series) -> pl.Series:
        # Blocks become HTML's, so that the parser deals with their nesting.
        escaped = coded.str.replace_all(_FORUM_TAGS, "").str.replace_many({"&": "&amp;", "<": "&lt;"})
        return _html_texts(escaped.str.replace_all(_FORUM_BLOCKS, "<${1}aside>"))

    return _where(texts, texts.str.contains("[/", literal=True), cut)


def _markdown_texts(texts: pl.Series) -> pl.Series:
    is_marked = texts.str.contains(_MARKDOWN_SIGNS)
    return _where(_where(texts, is_marked, _rendered), ~is_marked, _unescape)


def _rendered(texts: pl.Series) -> pl.Series:
    render = pyromark.Markdown(options=_EXTENSIONS).html
    return _html_texts(pl.Series([render(text) for text in texts], dtype=pl.String))


def _html_texts(pages: pl.Series) -> pl.Series:
    # Blocks become line breaks. Other tags vanish, so that `#<span>tag</span>` stays one word.
    broken = pages.str.replace_all(_BLOCK_STARTS, "\n${0}")
    bare = broken.str.replace_all(_SIMPLE_TAGS, "")
    is_hard = bare.str.contains("<", literal=True) | pages.str.contains(_NOT_OWN_CLASS)
    texts = _where(_unescape(bare, times=1).zip_with(~is_hard, broken), is_hard, _parsed)
    return texts.str.replace_all(r"[ \t]+\n\s*|\n\s+", "\n").str.strip_chars()


def _parsed(pages: pl.Series) -> pl.Series:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)

    def text_of(page: bytes) -> str:
        root = etree.fromstring(b"<body>" + page, parser)
        etree.strip_elements(root, *_NOT_OWN_TAGS, with_tail=False)
        for element in _NOT_OWN_ELEMENTS(root) if b"class=" in page else ():
            element.clear(keep_tail=True)
        return etree.tostring(root, method="text", encoding="unicode")

    return pl.Series([text_of(page) for page in pages.cast(pl.Binary)], dtype=pl.String)
