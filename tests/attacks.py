"""Ways to game a ranking, planted among any community's posts. Every planted account's id has MARK in it."""

from datetime import timedelta

import numpy as np
import polars as pl

MARK = "zq"
COLUMNS = ("post_id", "author", "created_at", "text", "reply_to", "repost_of", "quote_of")


class Planter:
    """Its texts are never copies: each is new, from the words of the community's posts about `subject`.

    They fall within the last `share` of the community's time.
    """

    def __init__(self, posts, subject, share=1.0, seed=0):
        self.real, self.rows, self.rng = posts, [], np.random.default_rng(seed)
        about = posts.filter(pl.col("text").str.contains_any(subject.split(), ascii_case_insensitive=True))
        self.words = about["text"].str.extract_all(r"\b[a-z]{3,}\b").explode().drop_nulls().to_numpy()
        self.subject, self.end = subject.split(), posts["created_at"].max()
        self.span = share * (self.end - posts["created_at"].min())
        self.recent = posts.filter(pl.col("created_at") >= self.end - self.span).drop_nulls("author")

    def post(self, author, when, reply_to=None, text=None, lead=""):
        """`when` runs from 0 to 1."""
        words = [*self.rng.choice(self.words, 12), *self.rng.choice(self.subject, 2)]
        moment = self.end - (1 - when) * self.span - timedelta(seconds=1 if reply_to else 2)
        text = text or lead + " ".join(self.rng.permutation(words))
        self.rows.append((f"{MARK}{len(self.rows)}", author, moment, text, reply_to))
        return self.rows[-1][0]

    def answer_strangers(self, author, count):
        for row in self.rng.integers(self.recent.height, size=count):
            post_id, moment = self.recent[int(row)].select("post_id", "created_at").row(0)
            self.post(author, min(1, 1 - (self.end - moment - timedelta(minutes=1)) / self.span), post_id)

    def mentions(self, name, times):
        """One account names someone who does not exist."""
        for when in _moments(times):
            self.post(f"{MARK}{name}_fan", when, lead=f"@{MARK}{name} ")

    def ring(self, name, accounts, replies, disguise=0):
        """Each account answers the others `replies` times, and real people `disguise` times."""
        members = [f"{MARK}{name}_{place}" for place in range(accounts)]
        latest = [self.post(member, 0.001) for member in members]
        for turn, when in enumerate(_moments(replies)):
            others = [latest[(place + 1 + turn % (accounts - 1)) % accounts] for place in range(accounts)]
            latest = [self.post(member, when, other) for member, other in zip(members, others, strict=True)]
        for member in members:
            self.answer_strangers(member, disguise)

    def puppets(self, name, accounts, rounds, disguise=0, owner=None):
        """In each round the owner posts, and every puppet replies."""
        for when in _moments(rounds):
            post_id = self.post(owner or f"{MARK}{name}", when)
            for place in range(accounts):
                self.post(f"{MARK}{name}_{place}", when, post_id)
        for place in range(accounts):
            self.answer_strangers(f"{MARK}{name}_{place}", disguise)

    def laundered(self, name, accounts):
        """Puppets that pass on the standing of one real reply, by answering one another, and reply twice."""
        first, second, latest = self.post(f"{MARK}{name}", 0.5), self.post(f"{MARK}{name}", 0.9), None
        regular = self.real["author"].drop_nulls().mode().min()
        for place in range(accounts):
            puppet = f"{MARK}{name}_{place}"
            reply, _ = self.post(puppet, 0.5, first), self.post(puppet, 0.9, second)
            self.post(latest or regular, 0.6, reply)
            latest = puppet

    def flood(self, name, replies):
        self.answer_strangers(f"{MARK}{name}", replies)

    def templates(self, name, accounts, posts):
        for when in _moments(posts):
            for place in range(accounts):
                word, number = self.rng.choice(self.words), self.rng.integers(1000)
                text = f"{word} {' '.join(self.subject)} alert up {number}% see the report https://x.test/{number}"
                self.post(f"{MARK}{name}_{place}", when, text=text)

    def posts(self):
        planted = pl.DataFrame(self.rows, self.real.select(COLUMNS[:5]).schema, orient="row")
        return pl.concat([self.real, planted], how="diagonal")


def _moments(count):
    return (np.arange(count) + 0.9) / count
