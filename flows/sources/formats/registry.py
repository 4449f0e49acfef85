"""Every format that is read. Within a kind, the first that recognises a file reads it."""

from flows.sources.formats import (
    bluesky,
    convokit,
    jetstream,
    mastodon,
    reddit,
    stack_exchange,
    twarc_csv,
    twarc_v1_csv,
    twitter_v1,
    x_v2,
)
from flows.sources.formats.file_formats import TableFormat, TextFormat
from flows.sources.formats.json_format import JsonFormat

FORMATS: tuple[JsonFormat | TableFormat | TextFormat, ...] = (
    stack_exchange.FORMAT,
    twarc_csv.FORMAT,
    twarc_v1_csv.FORMAT,
    twitter_v1.FORMAT,
    x_v2.FORMAT,
    reddit.FORMAT,
    convokit.FORMAT,
    mastodon.FORMAT,
    bluesky.VIEWS,
    bluesky.FEED,
    jetstream.V1,
    jetstream.V2,
)
TEXT_FORMATS = [kind for kind in FORMATS if isinstance(kind, TextFormat)]
TABLE_FORMATS = [kind for kind in FORMATS if isinstance(kind, TableFormat)]
JSON_FORMATS = [kind for kind in FORMATS if isinstance(kind, JsonFormat)]
