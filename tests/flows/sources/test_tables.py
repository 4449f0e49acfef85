"""The plain table, however it was saved."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows.sources import streams
from flows.sources.read import NoPostsError, read_frame
from tests.flows.sources.reading import having, posts, read

START = datetime(2024, 3, 11, 15, 4, tzinfo=UTC)
HEADER = ["post_id", "author", "created_at", "text", "reply_to", "likes"]
TEXTS = ['Un café très "fort", s’il vous plaît; merci', "two\nlines #Hops", "Le marché de Genève a été fermé"]
ISO = "2024-03-05T12:00:00Z"


def rows(spell=datetime.isoformat):
    ids = [str(1530000000000000001 + n) for n in range(6)]
    return [
        [
            ids[n],
            ["José", "ann"][n % 2],
            spell(START + timedelta(days=n)),
            TEXTS[n % 3],
            ids[n - 1] if n else "",
            1234,
        ]
        for n in range(6)
    ]


def as_csv(lines, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(lines)
    return out.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posts [1]"


@pytest.fixture
def clean(tmp_path):
    return read(tmp_path / "clean.csv", as_csv([HEADER, *rows()]))[0]


def test_the_clean_file(clean):
    having(
        clean.row(1, named=True), post_id="1530000000000000002", author="ann", reply_to="1530000000000000001"
    )
    having(
        clean.row(1, named=True),
        created_at=START + timedelta(days=1),
        text=TEXTS[1],
        hashtags=["hops"],
        likes=1234,
    )


SAVINGS = {
    "semicolons": as_csv([HEADER, *rows()], delimiter=";"),
    "sep line": "sep=|\n" + as_csv([HEADER, *rows()], delimiter="|"),
    "BOM": as_csv([HEADER, *rows()]).encode("utf-8-sig"),
    "UTF-16 with tabs": as_csv([HEADER, *rows()], delimiter="\t").encode("utf-16"),
    "UTF-16 without a BOM": as_csv([HEADER, *rows()]).encode("utf-16-le"),
    "title": as_csv([["[Draft] Posts, by author"], [], HEADER, *rows(), [""] * 6]),
    "two files joined": as_csv([HEADER, *rows()[:3], HEADER, *rows()[3:]]),
    "backslashes": as_csv([HEADER, *rows()], doublequote=False, escapechar="\\"),
    "usual names": as_csv([["ID", "Screen Name", "Time (UTC)", "Body", "parentId", "like_count"], *rows()]),
    "grouped digits": as_csv([HEADER, *rows()]).replace(",1234", ',"1,234"', 2).replace(",1234", ",1.234"),
    "guarded ids": as_csv([HEADER, *([f'="{row[0]}"', *row[1:]] for row in rows())]),
    "JSON Lines": [dict(zip(HEADER, row, strict=True)) for row in rows()],
    "JSON array": json.dumps([dict(zip(HEADER, row, strict=True)) for row in rows()], indent=2),
    "JSON page": json.dumps({"total": 6, "items": [dict(zip(HEADER, row, strict=True)) for row in rows()]}),
    "JSON in a fence": f"```json\n{json.dumps([dict(zip(HEADER, row, strict=True)) for row in rows()])}\n```",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_way_of_saving_gives_the_clean_result(saving, path, clean):
    assert read(path, SAVINGS[saving])[0].equals(clean)


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda at, pattern=pattern: at.strftime(pattern)
            for pattern in [
                "%d/%m/%Y %H:%M",
                "%m/%d/%y %I:%M:%S %p",
                "%d.%m.%Y %H:%M:%S",
                "%Y/%m/%d %H:%M",
                "%d-%b-%Y %H:%M",
                "%B %d, %Y at %I:%M%p",
                "%a, %d %b %Y %H:%M:%S GMT",
                "%a %b %d %H:%M:%S +0000 %Y",
                "%Y-%m-%d %H:%M:%S UTC",
                "%Y年%m月%d日 %H:%M",
                "%Y%m%dT%H%M%SZ",
                "%Y-%m-%d 10:%M EST",
                "%Y-%m-%d 20:34:00+05:30",
            ]
        ),
        lambda at: int(at.timestamp()),
        lambda at: at.timestamp() * 1000,
        lambda at: int(at.timestamp()) * 10**9,
        lambda at: at.timestamp() / 86400 + 25569,
    ],
)
def test_each_spelling_of_a_time_gives_the_clean_result(spell, path, clean):
    for name in ("created_at", "publicationTime"):
        assert read(path, as_csv([HEADER, *rows(spell)]).replace("created_at", name))[0].equals(clean)


def test_a_date_and_a_time_in_two_columns_are_joined(path):
    (post,) = posts(path, "id,user,date,time,text\n1,a,2024-03-11,15:04,x").values()
    assert post["created_at"] == START


def test_an_ambiguous_day_and_month_is_refused_until_the_settings_say(path):
    with pytest.raises(InputError, match=r"ambiguous.*01/02/2024.*day_first"):
        read(path, "id,user,date,text\n1,a,01/02/2024,x\n2,a,03/03/2024,x")
    assert posts(path, day_first=True)["1"]["created_at"].month == 2
    assert posts(path, day_first=False)["1"]["created_at"].month == 1
    with pytest.raises(InputError, match="one way"):
        read(path, "id,user,date,text\n1,a,13/02/2024,x\n2,a,02/13/2024,x")


@pytest.mark.parametrize(
    "rounded", ["1.53E+18", '"1,53E+18"', "1.5300000000000003e+18", "1530000000000010000"]
)
def test_rounded_ids_are_refused(rounded, path):
    with pytest.raises(InputError, match=r"'reply_to' holds rounded ids.*line 2"):
        read(path, "id,user,time,text,reply_to\n" + "".join(f"{n},a,{ISO},x,{rounded}\n" for n in range(3)))


def test_ids_that_went_through_a_float(path):
    line = {"id": 2**63 + 1, "user": 7, "time": ISO, "text": "x", "reply_to": 12.0, "likes": float("nan")}
    having(posts(path, [line])[str(2**63 + 1)], author="7", reply_to="12", likes=None)
    with pytest.raises(InputError, match="rounded ids"):
        read(path, [line | {"reply_to": 1.53e18}])
    with pytest.raises(InputError, match="rounded ids"):
        list(read_frame(pd.DataFrame([line | {"id": 1.53e18}]), InputSettings()))


def test_workbooks_parquet_and_frames_give_the_clean_result(path, clean):
    import xlsxwriter

    with xlsxwriter.Workbook(
        path, {"remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    ) as book:
        book.add_worksheet().write_row(0, 0, ["Notes"])
        sheet = book.add_worksheet()
        for number, row in enumerate([["Our posts"], HEADER, *rows(lambda at: at)]):
            sheet.write_row(number + 1, 1, row)
    assert read(path)[0].equals(clean)
    frame = clean.select(HEADER).with_columns(pl.col("created_at").dt.convert_time_zone("Asia/Tokyo"))
    for stored in (frame, clean):
        with path.open("wb") as file:
            stored.write_parquet(file)
        assert read(path)[0].equals(clean)
    for given_frame in (frame, frame.lazy(), frame.to_pandas().set_index("post_id")):
        assert pl.concat(read_frame(given_frame, InputSettings())).equals(clean)


def test_a_workbooks_long_numbers_are_rounded_ids(path):
    with path.open("wb") as file:
        pl.DataFrame({"id": [1530000000000000001], "user": "a", "time": ISO, "text": "x"}).write_excel(file)
    with pytest.raises(InputError, match="rounded ids"):
        read(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела у вас сегодня", "cp1251"),
        ("今日は東京で選挙がありました", "cp932"),
        ("voilà", "cp1252"),
        ("dışarı", "cp1254"),
    ],
)
def test_a_code_page_is_asked_for_even_after_much_ascii(text, encoding, path):
    filler = f"1,a,{ISO},{'plain words ' * 400}\n" * 250
    content = f'id,user,time,text\n{filler}2,a,{ISO},"{text}"\n'.encode(encoding)
    with pytest.raises(InputError, match=r"not all of it is utf-8.*encoding"):
        posts(path, content)
    assert posts(path, content, encoding=encoding)["2"]["text"] == text


@pytest.mark.parametrize("named", ["cp1252", "cp932", "utf-16", "utf-8", "iso2022_jp"])
@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_unicode_file_is_never_read_in_the_named_encoding(named, saved, path, clean):
    assert read(path, as_csv([HEADER, *rows()]).encode(saved), encoding=named)[0].equals(clean)


@pytest.mark.parametrize("saved", ["utf-8", "cp1252"])
def test_the_whole_file_tells_unicode_from_a_code_page(saved, path):
    # The first accent comes after the head, astride two blocks in UTF-8, and is the last letter.
    start = "id,time,text,user\n" + f"1,{ISO},{'x' * 5000},a\n" * 250 + f"2,{ISO},"
    content = start.ljust(streams.HEAD_BYTES + streams.BLOCK_BYTES - 5, "x") + ",José"
    assert posts(path, content.encode(saved), encoding="cp1252")["2"]["author"] == "José"
    assert read(path, encoding="cp1252")[1].summary["encoding"] == saved


@pytest.mark.parametrize(("named", "heading"), [("utf-16-le", "Ид"), ("iso2022_jp", "番号")])
def test_a_named_encoding_that_could_pass_as_utf8_holds(named, heading, path):
    content = f"{heading},id,user,time,text\n1,1,Иван,{ISO},x".encode(named)
    assert posts(path, content, encoding=named)["1"]["author"] == "Иван"


@pytest.mark.parametrize(("saved", "end"), [("utf-8-sig", b"\xe9\n"), ("utf-8", b"\xc3")])
def test_damaged_unicode_is_not_read_in_the_code_page(saved, end, path):
    with pytest.raises(InputError, match=r"not all of it is utf-8.*damaged"):
        read(path, f"id,user,time,text\n1,José,{ISO},caf".encode(saved) + end, encoding="cp1252")


def test_references_come_from_the_actors_own_words(path):
    texts = [
        "RT @Ann hi @bo #a QT @cy x",
        "RT @Ann: hi",
        ".@Bo's #Hops, @di.bsky.social @ed@town.example https://x.com/cy/status/55 QT @Cy @no #no",
        "mail a@b.org https://m.example/@no#no &#39; #1 C# @bo-led @cy.Then",
    ]
    found = posts(
        path, [{"id": n, "user": "me", "time": ISO, "text": text, "likes": 5} for n, text in enumerate(texts)]
    )
    having(found["0"], repost_of_author="@Ann", quote_of_author=None, mentions=[], hashtags=[], likes=None)
    having(found["1"], repost_of_author="@Ann")
    having(found["2"], quote_of_author="@Cy", quote_of="55", hashtags=["hops"], likes=5)
    having(found["2"], mentions=["@Bo", "@di.bsky.social", "@ed@town.example"])
    having(found["3"], mentions=["@bo-led", "@cy.Then"], hashtags=[])


@pytest.mark.parametrize(
    "cell", [["Ann", "7"], "@Ann, 7", "Ann|7", "['Ann', '7']", [{"screen_name": "Ann"}, {"screen_name": "7"}]]
)
def test_a_list_column_replaces_the_text(cell, path):
    (post,) = posts(path, [{"id": 1, "user": "me", "time": ISO, "text": "@no", "mentions": cell}]).values()
    assert post["mentions"] == ["@Ann", "7"]


def test_an_id_and_a_handle_are_one_person(path):
    (post,) = posts(path, f"id,user_id,screen_name,name,time,text\n1,77,@Ann,Ann Lee,{ISO},x").values()
    having(post, author="77", author_name="Ann")


def test_comments_keep_their_own_ids_and_hang_under_their_post(path):
    for header in ("comment_id,post_id,user,time,text", "id,post_id,user,time,text"):
        found = posts(path, f"{header}\nc1,p1,a,{ISO},x\nc2,p1,b,{ISO},y")
        assert [(key, post["reply_to"]) for key, post in found.items()] == [("c1", "p1"), ("c2", "p1")]


def test_without_an_id_column_posts_are_known_by_content(path):
    first = posts(path, f"user,time,text\na,{ISO},x\nb,{ISO},x")
    assert len(first) == 2 and posts(path, f"user,time,text\nb,{ISO},x").keys() < first.keys()
    with pytest.raises(InputError, match="no column for post_id"):
        read(path, f"user,time,text,reply_to\na,{ISO},x,1")


def test_a_json_field_that_first_appears_late_is_read(path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_ROWS", 100)
    lines = [{"id": n, "user": "a", "time": ISO, "text": "x"} for n in range(400)]
    having(posts(path, [*lines, lines[0] | {"id": "z", "reply_to": 5}])["z"], reply_to="5")


def test_columns_can_be_named_in_the_settings(path):
    line = {"n": 1, "wer": {"name": "Ann"}, "wann": ISO, "was": "x", "score": 3}
    columns = {"post_id": "n", "author": "wer.name", "created_at": "wann", "text": "was", "likes": ""}
    having(posts(path, [line], columns=columns)["1"], author="Ann", likes=None)
    assert read(path, columns=columns)[1].summary["columns"] == {k: v for k, v in columns.items() if v}
    with pytest.raises(InputError, match="'absent', which is not there"):
        read(path, columns=columns | {"url": "absent"})


@pytest.mark.parametrize(
    "content",
    [
        f"post_id,author,created_at\n1,a,{ISO}",
        "id,author,text\n1,a,x",
        f"1,a,{ISO},these are a few words\n2,a,{ISO},these are a few more",
        f"nr,wer,wann,was\n1,a,{ISO},das sind ein paar Worte",
        '{"id": 1, "user\n{"id": 2, "us\n',
        b"PAR1 and nothing else",
    ],
)
def test_broken_posts_are_an_error_that_no_folder_passes_over(content, path):
    with pytest.raises(InputError) as refusal:
        read(path, content)
    assert not isinstance(refusal.value, NoPostsError)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        "id,user,time,text\n",
        "user,value\na,1",
        "Some notes.\nMore.",
        bytes(range(256)),
        b"7z\xbc\xaf\x27\x1c",
        f"id,username,created_at,bio\n1,a,{ISO},I write about beer",
    ],
)
def test_other_files_hold_no_posts(content, path):
    with pytest.raises(NoPostsError):
        read(path, content)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12).map("x".__add__),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_csv(tmp_path_factory, texts, delimiter):
    lines = [["id", "user", "time", "text"], *([n, "a", ISO, text] for n, text in enumerate(texts))]
    records, _ = read(
        tmp_path_factory.getbasetemp() / "any.csv", as_csv(lines, delimiter=delimiter).encode("utf-8-sig")
    )
    assert records["text"].to_list() == texts
