"""Mail files: how they are cut, and who wrote what to whom."""

import base64
import gzip
from datetime import UTC, datetime
from email.message import EmailMessage
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.errors import InputError
from flows.sources import streams
from flows.sources.formats import mail as mail_format
from flows.sources.mail import mbox, senders
from tests.benchmarks import mail_samples
from tests.flows.sources.reading import having, posts, read

ENVELOPE = "From ann@example.org  Mon Mar  4 10:00:00 2024\n"


def mail(id="a", body="The reeds buzz.", envelope=ENVELOPE, **headers):
    usual = {"From": "Ann Lee <ann@example.org>", "Date": "Mon, 04 Mar 2024 12:00:00 +0100"}
    headers = usual | {"Message_Id": id and f"<{id}>"} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in headers.items() if value)
    return f"{envelope}{lines}\n{body}\n\n"


def test_parents_threads_and_titles(tmp_path):
    found = posts(
        tmp_path / "list",
        mail("a", Subject="[organs] Reeds", Archived_At="<https://example.org/\n a>")
        + mail("b", "Clean them.", Subject="Re: [organs] Reeds", In_Reply_To="<a>; from <ann@example.org>")
        + mail("c", Subject="[organs] Reeds", References="<a>\n\t<b>", Auto_Submitted="no")
        + mail("d", Subject="Reeds", In_Reply_To="<c>", List_Id="Pipes <Pipes.example.org>")
        + mail(
            "e", "@ann #reeds", Subject="AW: [organs] Lost", From="ci@x.org", Auto_Submitted="auto-generated"
        ),
    )
    having(found["a"], text="Reeds\n\nThe reeds buzz.", reply_to=None, thread_id="a", community="organs")
    having(found["a"], url="https://example.org/a", created_at=datetime(2024, 3, 4, 11, tzinfo=UTC))
    having(found["b"], text="Clean them.", reply_to="a", thread_id="a")
    having(found["c"], text="The reeds buzz.", reply_to="b", thread_id="a", is_bot=False)
    having(found["d"], reply_to="c", thread_id="a", community="pipes.example.org")
    having(found["e"], text="@ann #reeds", mentions=[], hashtags=[], is_bot=True)


def test_an_address_before_the_parents_id_is_passed_over(tmp_path):
    old = mail("b", In_Reply_To="Message from Ann <ann@example.org> of Monday <a>", References="<a>")
    having(posts(tmp_path / "list", old)["b"], reply_to="a")


def test_letters_that_quoted_printable_left_bare_stay(tmp_path):
    sloppy = mail(body="Grüße an al=\nle Gr=C3=B6=C3=9Fen", Content_Transfer_Encoding="quoted-printable")
    having(posts(tmp_path / "list", sloppy)["a"], text="Grüße an alle Größen")


def test_a_members_tag_is_no_community_and_a_holiday_makes_no_bot(tmp_path):
    away = mail("c", Auto_Submitted="auto-replied")
    found = posts(tmp_path / "list", mail("a", Subject="[help] Reeds") + mail("b") + away)
    assert {(post["community"], post["is_bot"]) for post in found.values()} == {(None, False)}


@pytest.mark.parametrize(
    ("date", "hour"),
    [
        ("Mon Mar  4 13:00:00 2024", 13),
        ("4 Mar 24 08:00 EST", 13),
        ("soon", 10),
        (None, 10),
        ("1 Jan 1970 0:00", 10),
    ],
)
def test_dates_fall_back_on_the_envelope(tmp_path, date, hour):
    having(posts(tmp_path / "list", mail(Date=date))["a"], created_at=datetime(2024, 3, 4, hour, tzinfo=UTC))


@pytest.mark.parametrize(
    "envelope",
    [
        "",
        "From 1790123456789012345@xxx Mon Mar 04 11:20:34 +0000 2024\n",
        "From mboxrd@z Thu Jan  1 00:00:00 1970\n",
        "From -4711081542\n",
        "From Ann Lee <ann@example.org>  Tue Jun  2 14:53:51 1998\n",
        f"From {'ab' * 20} Mon Sep 17 00:00:00 2001\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_envelopes(tmp_path, envelope, encoding):
    ids = "ab" if envelope else "a"
    text = "".join(mail(id, "Café\nFrom here on it hums.", envelope) for id in ids).replace("\n", "\r\n")
    found = posts(tmp_path / "list", gzip.compress(text.encode(encoding)))
    assert {id: post["text"] for id, post in found.items()} == dict.fromkeys(
        ids, "Café\nFrom here on it hums."
    )


def test_a_pasted_patch_is_no_message(tmp_path):
    pasted = (
        f"Try this.\n\nFrom {'ab' * 20} Mon Sep 17 00:00:00 2001\nFrom: Bo <bo@x.org>\nDate: 1 Mar 2024 1:00"
    )
    assert list(posts(tmp_path / "list", mail(body=pasted))) == ["a"]


LIST = {"List_Id": "<organs.example.org>", "From": "Bo Ek via Organs <organs@example.org>"}


@pytest.mark.parametrize(
    ("headers", "author", "name"),
    [
        ({"From": "Bo at X.org (Bo Ek) "}, "bo@x.org", "Bo Ek"),
        ({"From": '"Ek, Bo" <bo@x.org.INVALID>'}, "bo@x.org", "Bo Ek"),
        ({"From": "Bo at home <bo(a)x.org>"}, "bo@x.org", "Bo at home"),
        ({"From": "bo en x.org (=?iso-8859-1?q?Bo_=C5?=)"}, "bo@x.org", "Bo Å"),
        ({"From": "bo at x.org (bo at x.org)"}, "bo@x.org", None),
        ({"From": "Bo Ek <bo@x.org> (Bo Ek)"}, "bo@x.org", "Bo Ek"),
        ({"From": "bo=40x.org@dmarc.ietf.org"}, "bo@x.org", None),
        ({"From": "Bo Ek via groups.io <bo=x.org@groups.io>"}, "bo@x.org", "Bo Ek"),
        ({"From": "bek at x.org (Bo Bek via organs)"}, "bek@x.org", "Bo Bek"),
        ({"From": "organs at example.org (Bo Ek via organs)"}, "bo ek", "Bo Ek"),
        ({"From": "organs at example.org (Organ Man via organs)"}, "organ man", "Organ Man"),
        ({"From": "Bo Ek <notifications@example.org>", "Reply_To": "reply+1@example.org"}, "bo ek", "Bo Ek"),
        (LIST | {"X_Original_From": "Bo <bo@x.org>"}, "bo@x.org", "Bo Ek"),
        (LIST | {"Reply_To": 'organs@example.org, "Ek, Bo" <bo@x.org>'}, "bo@x.org", "Bo Ek"),
        (LIST | {"Reply_To": "organs@example.org", "Cc": "cy@x.org, Bo Ek <bo@x.org>"}, "bo@x.org", "Bo Ek"),
        (LIST | {"Cc": "Cy <cy@x.org>"}, "bo ek", "Bo Ek"),
    ],
)
def test_senders(tmp_path, headers, author, name):
    having(posts(tmp_path / "list", mail(**headers))["a"], author=author, author_name=name)


def manglings(local, host):
    for joint, letters, marks in [
        (" @ending from ", "as.", "@@@"),
        (" @end|ng |rom ", "as.fil", "@@@|||"),
        (" m@ili@g off ", "an.", "@@@"),
        (" m@iii@g oii ", "an.fl", "@@@ii"),
    ]:
        yield joint.join(half.translate(str.maketrans(letters, marks)) for half in (local, host))


@given(st.text("abfilns.0", min_size=1, max_size=9), st.text("abfilns", min_size=1, max_size=9))
def test_every_mangling_gives_one_id(local, host):
    found = {senders.mailbox(f"{mangled} (Bo Ek)") for mangled in manglings(local, host + ".org")}
    assert found == {(senders.folded(local, host + ".org"), "Bo Ek", True)}


def test_a_mangled_address_is_restored_from_another_month(tmp_path):
    (tmp_path / "1.txt.gz").write_bytes(gzip.compress(mail(From="finn.sal at mail.org").encode()))
    (tmp_path / "0.txt.gz").write_bytes(b"\x1f\x8b broken")
    later = "".join(mail(str(n), From=mangled) for n, mangled in enumerate(manglings("finn.sal", "mail.org")))
    assert {post["author"] for post in posts(tmp_path / "2.txt", later).values()} == {"finn.sal@mail.org"}


def test_notices_digests_and_private_mail_are_counted(tmp_path):
    digest = "Organs Digest, Vol 4, Issue 1"
    others = [
        mail(From="organs-request@example.org", Subject=digest),
        mail(
            From="organs@example.org", List_Id="<organs.example.org>", Subject="Digest for organs@example.org"
        ),
        mail(From="Mail System Internal Data <MAILER-DAEMON@example.org>"),
        mail(X_Gmail_Labels="Archived,Drafts"),
        mail(X_Gmail_Labels="Chat"),
    ]
    answer = mail("b", Subject=digest, X_Gmail_Labels="Inbox,Chatter")
    found, reading = read(tmp_path / "list", "".join([*others, answer]))
    assert found.select("post_id", "text").rows() == [("b", "The reeds buzz.")]
    assert reading.summary["skipped"] == {"list notice or digest": 3, "private mail": 2}


def test_a_message_without_an_id_keeps_the_one_it_is_given(tmp_path):
    first, second = posts(tmp_path / "list", mail(None) + mail(None, "Other words."))
    assert first != second
    assert list(posts(tmp_path / "one.eml", mail(None, envelope="").replace("\n", "\r\n"))) == [first]


@given(
    st.sampled_from([("utf-8", "Привет 世界"), ("iso-8859-1", "Grüße an alle"), ("gb2312", "风琴坏了")]),
    st.sampled_from(["base64", "quoted-printable", "8bit"]),
    st.sampled_from(["plain", "html", "both"]),
)
def test_only_the_text_of_a_mime_message_is_read(tmp_path_factory, sample, transfer, kind):
    charset, text = sample
    message, inner = EmailMessage(), EmailMessage()
    message["From"], message["Date"], message["Message-ID"] = "a@x.org", "4 Mar 2024 10:00 +0000", "<a@x>"
    page = f"<style>p {{}}</style><p>{text}</p>"
    message.set_content(*((page, "html") if kind == "html" else (text,)), charset=charset, cte=transfer)
    if kind == "both":
        message.add_alternative("<p>Its twin</p>", "html")
    inner.set_content("Forwarded words")
    message.add_attachment(inner)
    message.add_attachment("Attached words", filename="notes.txt")
    assert posts(tmp_path_factory.mktemp("mime") / "a.eml", bytes(message))["a@x"]["text"] == text


def test_a_large_attachment_is_passed_over_and_lines_are_still_counted(tmp_path):
    picture = base64.encodebytes(bytes(2 * mbox.MAX_MESSAGE_BYTES)).decode()
    body = (
        f"--x\n\nSee this.\n--x\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n{picture}--x--"
    )
    large = mail("a", body, Content_Type="multipart/mixed; boundary=x")
    found, reading = read(tmp_path / "list", large + ENVELOPE + "\x00\x01 rubbish\n\n" + mail("b"))
    assert found["text"].to_list() == ["See this.", "The reeds buzz."]
    assert reading.set_aside.rows() == [(large.count("\n") + 1, "damaged message")]
    assert max(len(raw.content) for raw in mbox.messages(tmp_path / "list")) < 1.5 * mbox.MAX_MESSAGE_BYTES


def test_chunks_do_not_change_the_posts(tmp_path):
    mail_samples.mbox(tmp_path / "list", 60)
    whole = posts(tmp_path / "list")
    with patch.object(mail_format, "_CHUNK_BYTES", 9000):
        assert posts(tmp_path / "list") == whole
    assert [post["author"] for post in whole.values()] == [
        row[0] for row in mail_samples.plain_loop(tmp_path / "list")
    ]


LINES = st.sampled_from(["", "From the top", "From WRE:", "Note: this", "From 10:30 on", "> quoted", "words"])
BODIES = st.lists(
    st.lists(LINES, max_size=6).map(lambda lines: "\n".join(["Hi", *lines])), min_size=1, max_size=4
)


@given(BODIES, st.integers(1, 200))
def test_messages_and_their_lines_are_found_wherever_blocks_end(bodies, block):
    mails = [mail(body=body) for body in bodies]
    with patch.object(streams, "BLOCK_BYTES", block):
        found = list(mbox.messages(streams.Joined("list", "".join(mails).encode())))
    assert [(raw.envelope + raw.content).decode() for raw in found] == mails
    assert [raw.line for raw in found] == [1 + "".join(mails[:n]).count("\n") for n in range(len(mails))]


@given(BODIES, st.sampled_from(["", "\n" + mail("pasted")]))
def test_joined_files_hold_the_same_messages(bodies, pasted):
    files = [mail(body=body + pasted, envelope="").rstrip().encode() for body in bodies] + [
        (2 * mail()).encode()
    ]
    apart = [raw for file in files for raw in mbox.messages(streams.Joined("one", file))]
    together = mbox.messages(streams.Joined("all", b"".join(map(mail_format.FORMAT.joined, files))))
    assert [(raw.date, raw.content.strip()) for raw in together] == [
        (raw.date, raw.content.strip()) for raw in apart
    ]


@given(st.integers(0, 500), st.integers(0, 40), st.binary(max_size=30))
def test_damage_to_one_message_leaves_the_others(tmp_path_factory, at, lost, noise):
    body = "--x\nContent-Type: text/html; charset=utf-7\nContent-Transfer-Encoding: base64\n\nPHA+\n--x--"
    sound = mail("b", body, "", Content_Type="multipart/mixed; boundary=x").encode()
    at %= len(sound)
    content = (
        (mail("a") + ENVELOPE).encode() + sound[:at] + noise + sound[at + lost :] + f"\n{mail('c')}".encode()
    )
    assert {"a", "c"} <= set(posts(tmp_path_factory.mktemp("damage") / "list", content))


@pytest.mark.parametrize(
    "damaged", [ENVELOPE + "rubbish\n\n", mail(Subject="=?" * 9000)], ids=["bare", "bomb"]
)
def test_a_file_of_damaged_messages_is_refused(tmp_path, damaged):
    with pytest.raises(InputError, match="damaged message"):
        read(tmp_path / "list", damaged * 9)
