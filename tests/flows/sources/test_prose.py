import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flows.sources import prose

READERS = [prose.from_html, prose.from_markdown, prose.from_chat, prose.from_unknown]


def own(reader, *texts):
    return (
        pl.DataFrame({"text": texts}, {"text": pl.String})
        .select(reader(pl.col("text")))
        .to_series()
        .to_list()
    )


@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        (
            prose.from_html,
            "<p>a &lt; b</p><blockquote><blockquote>x</blockquote>y</blockquote>c<br>d",
            "a < b\nc\nd",
        ),
        (prose.from_html, "#<span>tag</span><script>x()</script> é", "#tag é"),
        (prose.from_markdown, "> theirs\nmine", "mine"),
        (
            prose.from_markdown,
            "<!-- form -->\n## Why\n\n    code\n\n[this](https://a.example) ![x](y)",
            "Why\nthis",
        ),
        (prose.from_chat, "mine\n>>> theirs\nand more", "mine"),
        (prose.from_chat, "at 10:30:15 a<b>c", "at 10:30:15 a<b>c"),
        (prose.from_unknown, "R&amp;D &amp;amp; more", "R&D & more"),
        (prose.from_unknown, "&gt; theirs\nmine", "mine"),
        (prose.from_unknown, "[quote=a]x[quote]y[/quote]z[/quote][b]a<b[/b][code]c[/code]", "a<b"),
        (prose.from_unknown, "see\n```\n@x\n```\n[it](https://a.example)", "see\nit"),
        (prose.from_unknown, "one<br>two", "one\ntwo"),
    ],
)
def test_only_own_words_are_left(reader, text, expected):
    assert own(reader, text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x>",
        "@_ann_ 2*3*4 #1",
        ">.< oh\n>5 people",
        ">>> Read my statement",
        "it`s Bob`s, a&b; ?x=1&copy=2",
        "  spaces  stay  ",
    ],
)
def test_plain_text_stays_as_it_was_typed(text):
    assert own(prose.from_unknown, text) == [text]


_BITS = [
    "<p>",
    "</",
    "<a href=",
    "```",
    "`",
    "> ",
    "\n",
    "[quote]",
    "[/code]",
    "&amp;",
    "\0",
    "é",
    "**",
    "<!--",
    "a",
]


@pytest.mark.parametrize("reader", READERS)
@given(st.lists(st.none() | st.lists(st.sampled_from(_BITS), max_size=8).map("".join), max_size=4))
def test_a_text_is_read_alike_whatever_its_neighbours(reader, texts):
    together = own(reader, *texts)
    assert together == [own(reader, text)[0] for text in texts]
    assert [text is None for text in together] == [text is None for text in texts]


_SIMPLE = [
    "<p>",
    "</p>",
    "<br />",
    '<a href="a>b">',
    "</a>",
    "<li>",
    "&amp;lt;",
    "&#x27;",
    " ",
    "\n",
    "é",
    "a",
]


@given(st.lists(st.sampled_from(_SIMPLE), max_size=10).map("".join))
def test_simple_html_is_read_as_the_parser_reads_it(page):
    quick, parsed = own(prose.from_html, page, page + "<u></u>")
    assert quick == parsed
