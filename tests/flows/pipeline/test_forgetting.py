import polars as pl
import pytest

from data_contracts.errors import InputError
from flows import api
from tests.stores import FIRST, LAST, SMALL, all_text, contents, write_days


def with_a_leaver(days):
    """The most answered user gets a name, and words, that can be searched for."""
    posts = pl.concat(days)
    star = posts.join(posts, left_on="reply_to", right_on="post_id")["author_right"].mode().min()
    own = posts.filter(pl.col("repost_of").is_null(), author=star)["post_id"].to_list()
    is_theirs = pl.col("post_id").is_in(own) | pl.col("repost_of").is_in(own)
    return [
        day.with_columns(
            pl.col("author").replace(star, "Leaver"),
            text=pl.when(is_theirs).then(pl.col("text") + " secretword" * 3).otherwise("text"),
        )
        for day in days
    ]


@pytest.mark.parametrize("is_frame", [False, True])
def test_a_forgotten_person_leaves_no_trace_and_stays_out(days, tmp_path, is_frame):
    days, store = with_a_leaver(days), tmp_path / "store"
    folder = write_days(tmp_path / "posts", days[:3])
    api.backfill(
        pl.concat(days[:3]) if is_frame else folder, since=FIRST, until=LAST, store=store, settings=SMALL
    )

    def traces():
        return [path for path, text in all_text(store) if "leaver" in text or "secretword" in text]

    assert traces()
    assert api.forget("@leaver", store=store) == pl.concat(days[:3]).filter(author="Leaver").height
    assert traces() == []
    answers = api.backfill(write_days(folder, days), since=FIRST, until=LAST, store=store)
    assert answers.results.intervals[-1] == LAST
    assert traces() == []


def test_an_unknown_name_changes_nothing(run_copy, clean_run):
    with pytest.raises(InputError, match="nobody called"):
        api.forget("nobody", store=run_copy)
    assert contents(run_copy) == contents(clean_run)
