"""Every format that is read. Within a kind, the first that recognises a file reads it."""

from flows.sources.formats import (
    bluesky,
    convokit,
    discord,
    discord_csv,
    discourse,
    discourse_csv,
    four_cat,
    github,
    hacker_news,
    jetstream,
    lemmy,
    mail,
    mastodon,
    matrix,
    nodexl,
    reddit,
    slack,
    snscrape_csv,
    stack_exchange,
    stack_exchange_api,
    telegram,
    twarc_csv,
    twarc_v1_csv,
    twitter_v1,
    x_scrapers,
    x_v2,
    youtube,
)
from flows.sources.formats.file_formats import TableFormat, TextFormat
from flows.sources.formats.json_format import JsonFormat

FORMATS: tuple[JsonFormat | TableFormat | TextFormat, ...] = (
    stack_exchange.FORMAT,
    mail.FORMAT,
    twarc_csv.FORMAT,
    twarc_v1_csv.FORMAT,
    x_scrapers.WEB,
    x_scrapers.SNSCRAPE,
    nodexl.FORMAT,
    *four_cat.FORMATS,
    discord_csv.FORMAT,
    discourse_csv.FORMAT,
    snscrape_csv.FORMAT,
    *youtube.FORMATS,
    twitter_v1.FORMAT,
    x_v2.FORMAT,
    reddit.FORMAT,
    convokit.FORMAT,
    mastodon.FORMAT,
    bluesky.VIEWS,
    bluesky.FEED,
    jetstream.V1,
    jetstream.V2,
    slack.FORMAT,
    discord.FORMAT,
    telegram.FORMAT,
    discourse.FORMAT,
    github.FORMAT,
    hacker_news.FORMAT,
    matrix.FORMAT,
    lemmy.FORMAT,
    stack_exchange_api.FORMAT,
)
TEXT_FORMATS = [kind for kind in FORMATS if isinstance(kind, TextFormat)]
TABLE_FORMATS = [kind for kind in FORMATS if isinstance(kind, TableFormat)]
JSON_FORMATS = [kind for kind in FORMATS if isinstance(kind, JsonFormat)]
# Formats whose ids are a site's own until its address is known, and how they then become a crawler's.
OF_SITE = dict.fromkeys((discourse.FORMAT.name, discourse_csv.FORMAT.name), discourse.of_forum)
