"""What a column's name says: its words, each reduced to a notion such as "author" or "time"."""

import re
import unicodedata
from functools import lru_cache

UNKNOWN = "?"
_LONGEST_NAME, _MOST_WORDS = 70, 7

# Words joined by a hyphen may stand apart in a name.
_SPELLINGS = {
    "author": "author user sender poster owner from by creator commenter commentator speaker account member "
    "profile actor person writer reviewer contributor participant posted-by created-by written-by sent-by "
    "published-by submitted-by autor autore auteur usuario utilisateur benutzer verfasser absender",
    "handle": "handle sn user-name screen-name login acct unique-id benutzername pseudo",
    "name": "name display-name full-name real-name nick nick-name first-name nombre nom nome",
    "id": "id pk guid uuid cid mid sid rest-id identifier",
    "post": "post tweet status message msg item entry toot review record mensaje nachricht beitrag",
    "comment": "comment comm reply answer response comentario commentaire kommentar",
    "time": "time date date-time time-stamp ts created create creation published publish publication pub "
    "posted posting sent submitted written taken commented tweeted when datum zeit fecha hora heure",
    "utc": "utc gmt unix epoch iso",
    "text": "text body content contents caption commentary self-text texto texte testo inhalt "
    "contenido contenu",
    "html": "html rendered cooked clean cleaned processed",
    "description": "description desc",
    "title": "title subject headline",
    "parent": "parent reply-to in-reply-to replied-to replying-to replies-to replied response-to "
    "in-response-to answer-to responding-to",
    "repost": "retweet retweeted rt repost reposted reblog",
    "quote": "quote quoted",
    "thread": "thread conversation conv dialog dialogue discussion root",
    "topic": "topic",
    "container": "submission story question issue ticket",
    "medium": "video article aweme",
    "likes": "likes like favorite favorites favourite favourites favs faves upvote upvotes up-votes votes "
    "vote digg score points reactions reaction kudos thumbs-up recommendations",
    "followers": "followers follower",
    "count": "count counts num number total n nb no nr",
    "url": "url link permalink href",
    "community": "community subreddit forum channel group category board room chat",
    "bot": "bot",
    "accepted": "accepted solution best-answer",
    # These make a column be about something other than the post and its writing.
    "other": "edit edited updated update modified deleted removed collected scraped crawled retrieved "
    "fetched exported imported joined join registered last latest top end closed expires birth zone timezone "
    "avatar image img photo picture pic thumbnail media attachment attachments file email ip agent type "
    "flair role location country city lang language length color verified mention mentions mentioned "
    "hashtags tags to recipient receiver target bio about signature label sentiment "
    "translated translation forwarded fwd error query search has karma reputation music gender age",
    "": "the of at on is in str string value data meta info details snippet legacy core node result "
    "attributes fields public metrics stats full raw plain original display parsed formatted local web "
    "twitter x linkedin facebook fb instagram ig youtube yt tiktok reddit telegram discord de del du",
}
_NOTIONS = {word.replace("-", ""): notion for notion, words in _SPELLINGS.items() for word in words.split()}
# WordPress numbers its articles apart from their comments.
_NOTIONS |= {"uid": "author id", "commentpostid": "medium id"}
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\d_]+")
# Shorter words would be found inside any other.
_GLUED = sorted((word for word in _NOTIONS if len(word) > 2 or word in ("id", "at", "is", "n")), key=len)[
    ::-1
]


@lru_cache(4096)
def notions(name: str) -> frozenset[str]:
    """The name "ownerUsername" gives author and handle. Each word that is not known gives `UNKNOWN`."""
    if len(name) > _LONGEST_NAME or name.endswith("._"):  # "_" holds the name of a class
        return frozenset({"other"})
    if name.lower().endswith(".name"):  # "user.name" is no username
        return notions(name[:-5]) | {"name"}
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    words = [word.lower() for word in _WORD.findall(re.sub(r"\(.*\)$", "", unaccented))]
    if len(words) > _MOST_WORDS:
        return frozenset({"other"})
    found = ["time"] if words == ["at"] else []
    while words:
        size = next((size for size in (3, 2) if "".join(words[:size]) in _NOTIONS), 1)
        word, words = "".join(words[:size]), words[size:]
        found += _unglued(word) or [UNKNOWN]
    return frozenset(" ".join(found).split())


@lru_cache(4096)
def _unglued(word: str) -> tuple[str, ...]:
    if word in _NOTIONS:
        return (_NOTIONS[word],)
    for start in filter(word.startswith, _GLUED):
        if rest := _unglued(word[len(start) :]):
            return _NOTIONS[start], *rest
    return ()
