"""How much spam is left at the top of StockNet's lists.

Run: python -m tests.benchmarks.spam [--off]. The labels serve this check alone: no fit sees a client.
"""

import json
import sys
from tempfile import TemporaryDirectory

import polars as pl

from flows import api
from flows.sources.streams import open_bytes
from tests.benchmarks.commands import DATA

STOCKNET = DATA / "stocknet" / "tweets.jsonl.zst"
BRIEFS = (
    "retirement investing with dividend stocks",
    "apple iphone sales and earnings",
    "oil prices and energy stocks",
)
OUTLETS = (
    "WSJ",
    "CNBC",
    "CNBCnow",
    "CNNMoney",
    "MarketWatch",
    "YahooFinance",
    "TheStreet",
    "Benzinga",
    "businessinsider",
    "SeekingAlpha",
)


def labelled_spam():
    """Who mostly posts three cashtags by dlvr.it, or is reposted by a median of at most ten followers."""
    with open_bytes(STOCKNET) as lines:
        tweets = pl.DataFrame(
            {
                "user": tweet["user"]["id_str"],
                "is_template": "dlvr.it" in tweet["source"] and len(tweet["entities"]["symbols"]) >= 3,
                "followers": tweet["user"]["followers_count"],
                "reposted": tweet.get("retweeted_status", {}).get("user", {}).get("id_str", ""),
            }
            for tweet in map(json.loads, lines)
        )
    bots = tweets.group_by("user").agg(pl.mean("is_template")).filter(pl.col("is_template") >= 0.5)
    bought = tweets.group_by("reposted").agg(pl.median("followers")).filter(pl.col("followers") <= 10)
    return {*bots["user"], *bought["reposted"]}


def stocknet(store, is_on=True):
    answers, spam = api.run(STOCKNET, store=store, settings={"trust": {"enabled": is_on}}), labelled_spam()
    lists = {"top": answers.top(k=30)} | {brief: answers.predict(brief, k=20) for brief in BRIEFS}
    for name, people in lists.items():
        yield {
            "list": name,
            "places": people.height,
            "spam": ", ".join(people.filter(pl.col("user").is_in(spam))["name"]),
            "outlets": people["name"].is_in(OUTLETS).sum(),
        }


def run(quick):
    with TemporaryDirectory() as store:
        return list(stocknet(store)) if DATA.exists() else []


if __name__ == "__main__":
    with TemporaryDirectory() as store:
        for row in stocknet(store, "--off" not in sys.argv):
            print(*row.values(), sep=" | ")
