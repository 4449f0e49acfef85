"""What is left of a mail's body."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flows.sources.mail.own_words import own_words

OWN = "The leather on that pallet has dried out."
MORE = "Wet it a little, and wait for a week."
THEIRS = "One pallet in the swell sticks open when it rains."


def cleaned(*bodies, is_html=False):
    mails = pl.DataFrame({"body": bodies, "subject": [str(n) for n in range(len(bodies))]})
    author = {"author": pl.lit("ann@example.org"), "author_name": pl.lit("Ann Åberg")}
    return own_words(mails.with_columns(**author, is_html=is_html)).to_list()


INSIDE = [
    f"> {THEIRS}\n>> {THEIRS}",
    f"| {THEIRS}\n|\n| {THEIRS}",
    f'>>>>> "BE" == Bo Ek <bo@x.org> writes:\n\n    BE> {THEIRS}',
    f"> {THEIRS} And so does the one that is next\nto it\n> in the chest.",
    f"On Mon, Mar 4, 2024 at 9:42 AM Bo Ek <\nbo@x.org>\nwrote:\n\n> {THEIRS}",
    f"On Mon, 4 Mar 2024 15:39:50 +0000\nBo Ek <bo at x.org> wrote:\n\n<snip>\n\n> {THEIRS}",
    f"Am 04.03.24 um 10:24 schrieb Bo Ek:\n> {THEIRS}",
    f"Le 04/03/2024 à 10:24, Bo Ek a écrit :\n> {THEIRS}",
    f"2024年3月4日(月) 23:20 Bo Ek <bo@x.org>:\n> {THEIRS}",
    f"Bo Ek writes:\n> {THEIRS}",
    "def tune(pipe):\n    pitch = pipe.read()\n    return pitch",
    "x <- read(pipe)\nplot(x)",
    "```\nany words at all\n```",
    "pipe.c:12:3: warning: unused variable\nmake: *** [all] Error 1",
    "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-the old words of it\n\n+the new words of it",
]
BELOW = [
    "-- \nThe best organ is the one that you have.",
    "Best regards,\nAnnie\nSt Example's, Leeds",
    "Ann ?berg\nThe best organ is the one that you have.",
    "Mit freundlichen Grüßen\nDr. Ann Åberg | Orgelbau",
    "Sent from my telephone",
    f"-----Original Message-----\nFrom: Bo\nSent: Monday\n\n{THEIRS}\n> older\n{THEIRS}",
    f"________________\nVon: Bo Ek <bo@x.org>\nGesendet: Montag\nBetreff: Pfeifen\n\n{THEIRS}",
    f"Begin forwarded message:\n\n{THEIRS}",
    f"On 3/4/24, 7:44 AM, Bo <bo@x.org> wrote:\n\n    {THEIRS}",
    "This e-mail is confidential. If you are not the intended recipient,\nplease notify the sender.",
    "____________________\norgans mailing list -- organs@x.org\nTo unsubscribe send an email to leave@x.org",
    "\t[[alternative HTML version deleted]]",
    "-------------- next part --------------\nA non-text attachment was scrubbed...\nName: pipe.png",
    "-----BEGIN PGP SIGNATURE-----\n\nabcd\n-----END PGP SIGNATURE-----",
    "Signed-off-by: Ann <ann@example.org>\n---\n pipe.c | 2 +-\n 1 file changed, 1 insertion(+)",
]


@pytest.mark.parametrize("foreign", INSIDE)
def test_answers_around_foreign_words_stay(foreign):
    above, below = cleaned(f"{OWN}\n\n{foreign}\n\n{MORE}", f"{foreign}\n\nYes.")
    assert (above, below) == (f"{OWN}\n\n{MORE}", "Yes.")


@pytest.mark.parametrize("foreign", BELOW)
def test_what_is_appended_goes(foreign):
    assert cleaned(f"{OWN}\n\n{foreign}") == [OWN]


@pytest.mark.parametrize(
    "own",
    [
        "Thanks!",
        "+1",
        "Great 👍 👍",
        "Dear Ann,\n\nAnn Smith said so.",
        "In 2019 the builder wrote:\n\nnever oil it.",
        "That works because of how the `<-` function is defined in it.",
        "Bring these:\n- glue\n- leather\n- a knife",
        "This message is about a confidential report.",
        "风琴坏了，请帮忙。\n\nयह बाजा ठीक से नहीं बजता है",
    ],
)
def test_own_words_that_look_like_others_stay(own):
    assert cleaned(own) == [own]


def test_a_short_sentence_after_thanks_stays():
    assert cleaned("Hi Bo,\n\nThanks!\n\nThat worked.") == ["Hi Bo,\n\nThat worked."]


def test_a_postscript_stays():
    assert cleaned(f"{OWN}\n\nCheers,\nAnn\n\nP.S. {MORE}") == [f"{OWN}\n\nP.S. {MORE}"]


def test_an_answer_below_an_html_quotation_stays():
    page = f"<div>On 3/4/24, Bo &lt;bo@x.org&gt; wrote:<blockquote>{THEIRS}</blockquote></div>"
    assert cleaned(f"{page}{OWN}<br>-- <br>Leeds", is_html=True) == [OWN]


def test_repeated_last_lines_are_a_signature_unless_they_are_all_there_is():
    motto = "The best organ is the one that you have."
    assert cleaned(*(f"{own}\n\n{motto}" for own in (OWN, MORE, THEIRS)), motto) == [OWN, MORE, THEIRS, motto]


@given(st.lists(st.lists(st.sampled_from([*INSIDE, *BELOW, MORE, ""]), max_size=4), min_size=1, max_size=4))
def test_a_mail_does_not_reach_into_the_next(mails):
    bodies = ["\n".join(parts) for parts in mails]
    assert cleaned(*(text for body in bodies for text in (body, OWN)))[1::2] == [OWN] * len(bodies)


@given(st.lists(st.text(max_size=60), min_size=1, max_size=4))
def test_nothing_is_added(bodies):
    assert all(set(text) <= {*body, " ", "\n"} for body, text in zip(bodies, cleaned(*bodies), strict=True))
