"""The plain table: any table with an author, a time and a text."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import xxhash

from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import REFERENCES, REFERRED_AUTHORS
from flows.sources import cells, columns, markup
from flows.sources.sheets import Sheet
from flows.sources.tally import LINE, NoPostsError, Tally
from flows.sources.times import TimeReader

_REQUIRED = ("author", "created_at", "text")
_IDS = ("post_id", "author", *REFERENCES.values(), *REFERRED_AUTHORS)
_OFTEN_EMPTY = (*REFERENCES.values(), "mentions", "hashtags", "likes", "followers", "community")
# Lists of people have an id, a name and a time too.
_PROFILE = {"description", "bio", "aboutme", "karma", "reputation", "followerscount", "followers", "location"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}|1\d{9}(\d{3})?$|\w{3} \w{3} \d\d \d\d:")


def match(names: Sequence[str], settings: InputSettings, sample: object = None) -> dict[str, str]:
    """Field to column. Given both an id and a handle, the id is the author and the handle their name."""
    chosen: dict[str, str] = {**settings.columns}  # type: ignore[dict-item]
    found = columns.match(names, columns.POSTS, chosen)
    author_id = found.pop("author_id", None)
    if author_id and not (chosen.get("author") and "author" in found):
        if "author" in found and not chosen.get("author_name"):
            found["author_name"] = found["author"]
        found["author"] = author_id
    for field, stand_in in (("author", "author_name"), ("text", "title")):
        if field not in found and stand_in in found:
            found[field] = found.pop(stand_in)
    spare = {columns.plain(name): name for name in names if name not in found.values()}
    if columns.plain(found.get("post_id", "")) == "commentid" and "postid" in spare:
        found["thread"] = spare["postid"]
    elif columns.plain(found.get("post_id", "")) == "postid" and "id" in spare and "post_id" not in chosen:
        found["row_id"] = spare["id"]
    if columns.plain(found.get("created_at", "")) == "date" and "time" in spare:
        found["clock"] = spare["time"]
    return found


def read(
    sheet: Sheet, settings: InputSettings, tally: Tally, carry: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """`carry` names further columns to pass on, for formats that build on this one."""
    found = match(sheet.names, settings)
    _require(sheet, found, settings, tally)
    late = _late_columns(found, settings) if sheet.is_open_ended else []
    ids = [found[field] for field in _IDS if field in found] + late
    times = TimeReader(tally, settings, heading=found["created_at"])
    for chunk in sheet.read(list(dict.fromkeys([*found.values(), *late, *carry])), ids):
        appeared = [name for name in late if name in chunk and chunk[name].count()]
        found = {**match([*sheet.names, *appeared], settings), **found}
        tally.columns = found
        posts = _with_text_references(_typed(chunk, found, times, tally))
        yield posts.with_columns(cells.ids(chunk, name, tally) for name in carry)


def _late_columns(found: Mapping[str, str], settings: InputSettings) -> list[str]:
    usual = [name for field in _OFTEN_EMPTY if field not in found for name in columns.POSTS[field][:6]]
    return usual + [name for field, name in settings.columns.items() if name and field not in found]


def _require(sheet: Sheet, found: Mapping[str, str], settings: InputSettings, tally: Tally) -> None:
    missing = [field for field in _REQUIRED if field not in found]
    has = f"Its columns are {columns.listing(sheet.names)}."
    if "post_id" not in found and "post_id" not in settings.columns and found.keys() & REFERENCES.values():
        missing.insert(0, "post_id")
    if missing:
        problem = (
            f"no column for {', '.join(missing)}. {has} "
            f'Name it under [input.columns], as in {missing[0]} = "its name".'
        )
        if _looks_like_posts(sheet, found):
            raise tally.error(problem)
        raise NoPostsError(f"{tally.name} holds no posts: {problem}")
    for field, name in settings.columns.items():
        is_absent = name and columns.plain(found.get(field, "")) != columns.plain(name)
        if is_absent and not (sheet.is_open_ended and field in _OFTEN_EMPTY):
            raise tally.error(f"[input.columns] takes {field} from {name!r}, which is not there. {has}")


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
    has_rows_of_posts = len(values) >= 3 and has_prose and any(map(_DATE.match, values))
    return has_rows_of_posts or found.keys() >= {"post_id", "author", "created_at"}


def _typed(chunk: pl.DataFrame, found: Mapping[str, str], times: TimeReader, tally: Tally) -> pl.DataFrame:
    readers = {
        **dict.fromkeys(["text", "title"], cells.text),
        **dict.fromkeys(["author_name", "community", "url"], cells.labels),
        **dict.fromkeys(["mentions", "hashtags"], cells.lists),
        **dict.fromkeys(["likes", "followers"], cells.counts),
        "is_bot": cells.flags,
    }
    values = {field: reader(chunk[found[field]]) for field, reader in readers.items() if field in found}
    values |= {
        field: cells.ids(chunk, found[field], tally)
        for field in (*_IDS, "thread", "row_id")
        if field in found
    }
    when = chunk[found["created_at"]]
    if "clock" in found:
        day, clock = cells.text(when), cells.text(chunk[found["clock"]])
        is_parted = ~day.str.contains(":") & clock.str.contains(r"^\s*[0-9]{1,2}:").fill_null(False)
        when = (day + " " + clock).zip_with(is_parted, day)
    frame = pl.DataFrame({**values, "created_at": times.read(when), LINE: chunk[LINE]})

    if "row_id" in frame and frame.n_unique(["post_id", "author"]) > frame.n_unique("post_id"):
        # Several people wrote under one "post_id", so these are its comments and "id" is their own.
        frame = frame.with_columns(post_id="row_id", thread="post_id")
    if "thread" in frame:
        frame = frame.with_columns(
            reply_to=pl.coalesce(pl.selectors.by_name("reply_to", "thread", require_all=False)),
            thread_id="thread",
        )
    if "title" in frame:
        frame = frame.with_columns(text=markup.titled(pl.col("title"), pl.col("text")))
    if "post_id" not in frame:
        frame = frame.with_columns(post_id=_ids_from_content(frame))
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
    for name in REFERENCES.values():
        if name in frame:
            # Reddit's parents have a prefix that its ids lack. Forums write 0 or -1 for no parent.
            is_bare = ~own_id.str.contains("^t[13]_")
            target = pl.when(is_bare).then(pl.col(name).str.replace("^t[13]_", "")).otherwise(name)
            is_none = (target == "-1") | ((target == "0") & ~(own_id == "0").any())
            fixes.append(pl.when(~is_none).then(target).alias(name))
    return frame.with_columns(fixes)


def _person(name: pl.Expr) -> pl.Expr:
    """A bare number or a DID is an id. Anything else may be a handle, in any letter case."""
    return pl.when(name.str.contains("^(?:@|did:|-?[0-9]+$|\\[|$)")).then(name).otherwise("@" + name)


def _ids_from_content(frame: pl.DataFrame) -> pl.Series:
    parts = pl.col("author"), pl.col("created_at").dt.epoch(), pl.col("text")
    content = frame.select(pl.concat_str(parts, separator="\n", ignore_nulls=True)).to_series()
    return pl.Series([xxhash.xxh3_64_hexdigest(row) for row in content.cast(pl.Binary)], dtype=pl.String)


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
    return frame.with_columns(**{name: value for name, value in derived.items() if name not in frame})
