"""The plain table: any table with an author, a time and a text. Tools' tables build on it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import polars as pl
import xxhash

from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import REFERENCES, REFERRED_AUTHORS
from flows.sources import cells, columns, markup, prose, row_kinds, threads
from flows.sources.headings import links
from flows.sources.headings.candidates import fits, is_meaningful
from flows.sources.headings.matching import REQUIRED, Matching
from flows.sources.headings.values import Sample
from flows.sources.headings.words import notions
from flows.sources.sheets import Sheet
from flows.sources.tally import LINE, Chunk, NoPostsError, Tally, made
from flows.sources.times import TimeReader

Words = Callable[[pl.Expr], pl.Expr]

_IDS = ("post_id", "author", *REFERENCES.values(), *REFERRED_AUTHORS, "thread", "row_id")
_READERS = {
    **dict.fromkeys(["text", "other_text", "title"], cells.text),
    **dict.fromkeys(["mentions", "hashtags"], cells.lists),
    **dict.fromkeys(["likes", "followers"], cells.counts),
    **dict.fromkeys(["is_bot", "is_question", "is_accepted"], cells.flags),
}
_OFTEN_EMPTY = (*REFERENCES.values(), "mentions", "hashtags", "likes", "followers", "community")
# Lists of people have an id, a name and a time too.
_PROFILE = {"description", "bio", "aboutme", "karma", "reputation", "followerscount", "followers", "location"}
_LISTS = re.compile(r"(?i)(?:users|members|people|profiles|accounts|rooms|channels|groups|categories)\b")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}|1\d{9}(\d{3})?$|\w{3} \w{3} \d\d \d\d:")
_OF_TWEETS = re.compile("tweet|screenname|replytostatus")


def match(names: Sequence[str], settings: InputSettings, sample: Sample | None = None) -> dict[str, str]:
    """Field to column. Without a `sample` of the values, the names alone decide."""
    if not settings.columns and not any(map(is_meaningful, names)):
        return {}  # most rows that are tried as a header
    return Matching(names, _chosen(settings), sample).found


def read(
    sheet: Sheet,
    settings: InputSettings,
    tally: Tally,
    known: Mapping[str, str] | None = None,
    words: Words | None = None,
) -> Iterator[pl.DataFrame]:
    """Posts, with the text as it was saved in "raw".

    A tool's format gives the columns that it has `known`, as the settings do. Those under keys that are no
    fields are passed on as text. `words` gives the author's own words in a text.
    """
    return (made(chunk, tally) for chunk in chunks(sheet, settings, tally, known, words))


class _Rules(NamedTuple):
    """How a chunk's cells become posts."""

    needed: set[str]
    marks: list[str]
    words: Words
    threading: Callable[[pl.DataFrame], pl.DataFrame] | None


def chunks(
    sheet: Sheet,
    settings: InputSettings,
    tally: Tally,
    known: Mapping[str, str] | None = None,
    words: Words | None = None,
) -> Iterator[Chunk]:
    """What `read` gives, before most of the work is done."""
    chosen = {**(known or {}), **_chosen(settings)}
    matching = Matching(sheet.names, chosen, sheet.sample)
    _require(sheet, matching, settings, tally)
    for sentence in matching.warnings:
        tally.warn(sentence)
    is_tweets = any(_OF_TWEETS.search(columns.plain(name)) for name in sheet.names) or _has_tweet_ids(
        matching
    )
    opener = _opener(matching, chosen, is_tweets, tally)
    rules = _Rules(
        needed=set(_IDS) - (matching.unusual - {"post_id", "author"}),
        marks=[] if settings.every_row else row_kinds.marks(sheet.names),
        words=words or (prose.unescape if is_tweets else prose.from_unknown),
        threading=partial(threads.answering_thread, is_tweets=is_tweets and "post_id" in matching.found)
        if opener == "named"
        else None,
    )
    found = _chunks(sheet, matching.found, chosen, rules, settings, tally)
    return threads.answering_first(made(chunk, tally) for chunk in found) if opener == "earliest" else found


def known(names: Sequence[str], **spellings: str) -> dict[str, str]:
    """For each key, the first of its spellings, parted by "|", that the table has; or else no column."""
    by_plain = {columns.plain(name): name for name in reversed(names)}
    return {
        key: next(
            (by_plain[name] for name in map(columns.plain, spelt.split("|")) if name and name in by_plain), ""
        )
        for key, spelt in spellings.items()
    }


def _chosen(settings: InputSettings) -> dict[str, str]:
    return {str(field): name for field, name in settings.columns.items()}


def _has_tweet_ids(matching: Matching) -> bool:
    """X calls a thread a conversation, and its ids are long."""
    thread = matching.found.get("thread_id", "")
    ids = matching.values[thread].filled
    return "conversation" in thread.lower() and bool(ids) and ids[0].isdecimal() and len(ids[0]) >= 17


def _chunks(
    sheet: Sheet,
    found: dict[str, str],
    chosen: Mapping[str, str],
    rules: _Rules,
    settings: InputSettings,
    tally: Tally,
) -> Iterator[Chunk]:
    """The times are read here, in order, since earlier ones may show how to read later ones."""
    late = _late_columns(sheet.names, found, chosen) if sheet.is_open_ended else {}
    later = [name for names in late.values() for name in names]
    ids = [name for field, name in found.items() if field in _IDS or field.endswith("_id")] + later
    times = TimeReader(tally, settings, heading=found["created_at"])
    for chunk in sheet.read(list(dict.fromkeys([*found.values(), *later, *rules.marks])), ids):
        for field, names in late.items():
            if name := next((name for name in names if name in chunk and chunk[name].count()), None):
                found = {field: name, **found}
        tally.columns = found
        yield partial(_posts, chunk, times.read(_times_as_written(chunk, found)), found, rules)


def _times_as_written(chunk: pl.DataFrame, found: Mapping[str, str]) -> pl.Series:
    when = chunk[found["created_at"]]
    if "clock" not in found:
        return when
    day, clock = cells.text(when), cells.text(chunk[found["clock"]])
    is_parted = ~day.str.contains(":") & clock.str.contains(r"^\s*[0-9]{1,2}:").fill_null(False)
    return (day + " " + clock).zip_with(is_parted, day)


def _posts(
    chunk: pl.DataFrame, times: pl.Series, found: Mapping[str, str], rules: _Rules, tally: Tally
) -> pl.DataFrame:
    posts = _typed(chunk, found, rules.needed, times, tally)
    if rules.marks:
        posts = posts.with_columns(row_kinds.left_out(chunk, rules.marks))
    posts = _with_text_references(_in_own_words(posts, rules.words))
    return rules.threading(posts) if rules.threading else posts


def _late_columns(
    names: Sequence[str], found: Mapping[str, str], chosen: Mapping[str, str]
) -> dict[str, list[str]]:
    """The names under which fields that the first records lack may yet appear."""
    usual = {field: columns.POSTS[field][: None if field == "reply_to" else 6] for field in _OFTEN_EMPTY}
    spellings = usual | {field: [name] for field, name in chosen.items()}
    return {
        field: [name for name in spelt if name and name not in names]
        for field, spelt in spellings.items()
        if field not in found
    }


def _opener(
    matching: Matching, chosen: Mapping[str, str], is_tweets: bool, tally: Tally
) -> Literal["named", "earliest"] | None:
    """A post that has a thread but no parent answers the opener: the one so named, or the earliest."""
    found = matching.found
    if "thread_id" not in found or "reply_to" in chosen or (is_tweets and "reply_to" in found):
        return None
    ids, thread = matching.column("post_id"), matching.column("thread_id")
    said = notions(found["thread_id"])
    if "post_id" in found and (is_tweets or links.names_openers(thread, ids)):
        return "named"
    if "reply_to" in found:
        return None
    is_of_comments = any("comment" in notions(found.get(field, "")) for field in ("post_id", "text"))
    if said <= {"thread", "topic", "id", "url", "title"} and said != {"url", "id"} and not is_of_comments:
        tally.warn(
            "No column gives parents, so a post answers the earliest in its file with the same "
            f'{found["thread_id"]!r}. If that is no thread, set thread_id = "" under [input.columns].'
        )
        return "earliest"
    # The opener is in another table. A small number there may be a comment's here, and a video is no post.
    if "medium" in said or "id" not in said or links.are_small_numbers(thread):
        return None
    return "named"


def _require(sheet: Sheet, matching: Matching, settings: InputSettings, tally: Tally) -> None:
    found = matching.found
    missing = [field for field in REQUIRED if field not in found]
    has = f"Its columns are {columns.listing(sheet.names)}."
    if "post_id" not in found and "post_id" not in settings.columns and found.keys() & REFERENCES.values():
        missing.insert(0, "post_id")
    listed = tally.paths and _LISTS.match(tally.paths[1].name)
    if listed and not notions(found.get("text", "title")) - {"title", "description"}:
        raise NoPostsError(f"{tally.name} holds no posts: by its name and columns it lists {listed[0]}.")
    is_complete = all(field in matching.rivals for field in missing)
    if missing and not is_complete and not _looks_like_posts(sheet, found):
        raise NoPostsError(f"{tally.name} holds no posts: {_lack(missing, matching)} {has}")
    for field, name in settings.columns.items():
        is_absent = name and columns.plain(found.get(field, "")) != columns.plain(name)
        if is_absent and not (sheet.is_open_ended and field in _OFTEN_EMPTY):
            raise tally.error(f"[input.columns] takes {field} from {name!r}, which is not there. {has}")
    if missing:
        raise tally.error(f"{_lack(missing, matching)} {has}")


def _lack(missing: Sequence[str], matching: Matching) -> str:
    """Names the candidates, with a setting that can be pasted."""
    sentences, settings, spare = [], {}, [name for name in matching.spare if name]
    # The values of a time or a text tell more than those of an author or an id.
    for field in sorted(missing, key=["created_at", "text", "author", "post_id"].index):
        likely = matching.rivals.get(field) or [name for name in spare if fits(field, matching.values[name])]
        if likely:
            sentences.append(f"The {field} could be {' or '.join(map(repr, likely[:5]))}.")
            spare = [name for name in spare if name != likely[0]]
        settings[field] = json.dumps(likely[0] if likely else "its name", ensure_ascii=False)
    problem = "several columns" if all(field in matching.rivals for field in missing) else "no column"
    example = " and ".join(f"{field} = {settings[field]}" for field in missing)
    return " ".join(
        [
            f"{problem} for {', '.join(missing)}.",
            *sentences,
            f"Name it under [input.columns], as in {example}.",
        ]
    )


def _looks_like_posts(sheet: Sheet, found: Mapping[str, str]) -> bool:
    """Whether a table that lacks a column is a broken table of posts, and not one of something else."""
    plain = {columns.plain(name) for name in sheet.names}
    has_text = "text" in found and columns.plain(found["text"]) != "title"
    if has_text:
        return bool(found.keys() & {"post_id", "author", "created_at"})
    is_about_people = any(name.endswith(tuple(_PROFILE)) for name in plain)
    if is_about_people and not plain & {"postid", "tweetid"}:
        return False
    values = [cells[0] for name, cells in sheet.sample.items() if cells and cells[0] and "." not in name]
    has_prose = any(value.count(" ") >= 3 and not _DATE.match(value) for value in values)
    has_ids = "post_id" in found or "thread" in found
    has_rows_of_posts = len(values) >= 3 and has_prose and any(map(_DATE.match, values))
    return has_rows_of_posts or (has_ids and found.keys() >= {"author", "created_at"})


def _typed(
    chunk: pl.DataFrame, found: Mapping[str, str], needed: set[str], times: pl.Series, tally: Tally
) -> pl.DataFrame:
    values = {
        field: cells.ids(chunk, name, tally, is_needed=field in needed)
        if field in _IDS or field.endswith("_id")
        else _READERS.get(field, cells.labels)(chunk[name])
        for field, name in found.items()
        if field not in ("created_at", "clock")
    }
    frame = pl.DataFrame({**values, "created_at": times, LINE: chunk[LINE]})

    if "row_id" in frame and frame.n_unique(["post_id", "author"]) > frame.n_unique("post_id"):
        # Several people wrote under one "post_id", so these are its comments and "id" is their own.
        frame = frame.with_columns(post_id="row_id", thread="post_id")
    if "other_text" in frame:
        frame = frame.with_columns(text=pl.coalesce(markup.unless_deleted(pl.col("text")), "other_text"))
    raw = markup.titled(pl.col("title"), pl.col("text")) if "title" in frame else pl.col("text")
    frame = frame.with_columns(raw=raw)
    if "post_id" not in frame:
        frame = frame.with_columns(post_id=_ids_from_content(frame))
    if "thread" in frame:
        # A row without an id of its own is the post that the comments are under.
        parent = pl.coalesce(pl.selectors.by_name("reply_to", "thread", require_all=False))
        frame = frame.with_columns(
            post_id=pl.coalesce("post_id", "thread"),
            reply_to=pl.when(pl.col("post_id").is_not_null()).then(parent),
            thread_id="thread",
        )
    if "reply_to" in found and columns.plain(found.get("reply_to_author", "")).startswith("inreplyto"):
        # A tweet that only starts with a name has the user but no parent, and is no reply.
        frame = frame.with_columns(pl.when(pl.col("reply_to").is_not_null()).then("reply_to_author"))
    own_id = pl.col("post_id")
    fixes = [pl.col(name).str.strip_prefix("@") for name in ("author", "author_name") if name in frame]
    fixes += [_person(pl.col(name)).alias(name) for name in REFERRED_AUTHORS if name in frame]
    if "mentions" in frame:
        fixes.append(pl.col("mentions").list.eval(_person(pl.element())))
    if "hashtags" in frame:
        fixes.append(pl.col("hashtags").list.eval(pl.element().str.strip_chars("# ")))
    for name in (*REFERENCES.values(), "thread_id"):
        if name in frame:
            # Reddit's parents have a prefix that its ids lack. Forums write 0 or -1 for no parent.
            is_bare = ~own_id.str.contains("^t[13]_")
            target = pl.when(is_bare).then(pl.col(name).str.replace("^t[13]_", "")).otherwise(name)
            is_none = (target == "-1") | ((target == "0") & ~(own_id == "0").any())
            # Others write the post's own id, but a comment may have its thread's by chance.
            if name == "reply_to" and "thread" not in frame:
                is_none |= target == own_id
            fixes.append(pl.when(~is_none).then(target).alias(name))
    return frame.with_columns(fixes)


def _person(name: pl.Expr) -> pl.Expr:
    """A bare number or a DID is an id. Anything else may be a handle, in any letter case."""
    return pl.when(name.str.contains("^(?:@|did:|-?[0-9]+$|\\[|$)")).then(name).otherwise("@" + name)


def _ids_from_content(frame: pl.DataFrame) -> pl.Series:
    parts = pl.col("author"), pl.col("created_at").dt.epoch(), pl.col("raw")
    content = frame.select(pl.concat_str(parts, separator="\n", ignore_nulls=True)).to_series()
    return pl.Series([xxhash.xxh3_64_hexdigest(row) for row in content.cast(pl.Binary)], dtype=pl.String)


def _in_own_words(frame: pl.DataFrame, words: Words) -> pl.DataFrame:
    frame = frame.with_columns(text=words(pl.col("text")))
    if "title" in frame:
        return frame.with_columns(text=markup.titled(prose.unescape(pl.col("title")), pl.col("text")))
    return frame


def _with_text_references(frame: pl.DataFrame) -> pl.DataFrame:
    """Take from the text what no column gives."""
    text, own = pl.col("text"), pl.col("own_words")
    frame = frame.with_columns(own_words=markup.own_words(text))
    derived = {
        "repost_of_author": markup.reposted_handle(text),
        "quote_of_author": markup.quoted_handle(text),
        "quote_of": markup.quoted_id(text),
        "mentions": markup.mentions(own),
        "hashtags": markup.hashtags(own),
    }
    if "mentions" in frame:  # a row may lack the column that others have
        frame = frame.with_columns(mentions=pl.coalesce("mentions", derived["mentions"]))
    return frame.with_columns(**{name: value for name, value in derived.items() if name not in frame})
