"""A planted community, and the clock that it lives by."""

import itertools
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta

TODAY = datetime.now(UTC).date()
_SUBJECTS = ["hops malt yeast barley lager brewing", "goal striker league referee penalty keeper"]
_serials = itertools.count()


def day(ago):
    return TODAY - timedelta(days=ago)


def at(ago, hours=12.0):
    return datetime.combine(day(ago), time(), UTC) + timedelta(seconds=int(hours * 3600))


def iso(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Clock:
    """Stands in for the `time` module. Sleeping moves it."""

    def __init__(self):
        self.now, self.slept = at(0, 3), []

    def time(self):
        return self.now.timestamp()

    def sleep(self, seconds):
        self.slept += [seconds] if seconds else []
        self.now += timedelta(seconds=seconds)


@dataclass(eq=False)
class Post:
    user: str
    at: datetime
    parent: "Post | None" = None
    quoted: "Post | None" = None
    reposted: "Post | None" = None
    text: str = ""
    likes: int = 0
    # "hidden" is sent but not to be stored, "withheld" is counted but not sent, and "private" is neither.
    state: str = "public"
    id: int = field(init=False)

    def __post_init__(self):
        serial = next(_serials)
        self.id = int(self.at.timestamp()) * 10**6 + serial  # ids rise with time
        self.text = self.text or _SUBJECTS[serial % 2]

    @property
    def root(self):
        return self.parent.root if self.parent else self

    @property
    def is_opener(self):
        return not (self.parent or self.quoted or self.reposted)


def town(days=5, a_day=6):
    """Posts of the last `days` whole days, oldest first. Every third answers the one before."""
    posts = []
    for ago in range(days, 0, -1):
        for n in range(a_day):
            hours = 24 * (n // 2 * 2) / (a_day - 1.99)
            posts.append(Post(f"user{len(posts) % 5}", at(ago, hours), posts[-1] if n % 3 == 2 else None))
    return posts


def lively(first, last, *, shares=True, a_day=3, seed=0):
    """Openers by two hosts on the days `first` to `last` ago, and answers to any post for days afterwards."""
    rng, posts = random.Random(seed), []
    for ago in range(first, last - 1, -1):
        for n in range(a_day):
            thread = [Post(f"host{n % 2}", at(ago, rng.uniform(0, 24)))]
            for fan in rng.sample(range(40), rng.choice([0, 2, 5, 14])):
                target, kind = (
                    rng.choice(thread),
                    rng.choice(["parent"] * 2 + ["reposted", "quoted"] * shares),
                )
                delay = timedelta(
                    seconds=int(3600 * rng.choice([0.1, 1, 5, 26, 26, 100]) * rng.uniform(1, 1.2))
                )
                answer = Post(f"fan{fan}", target.at + delay, **{kind: target})
                (thread if kind == "parent" else posts).append(answer)
            posts += thread
    return posts


def edges(posts):
    """(who, how, whom, on which day) for all that may be stored. A repost has no day."""
    kinds = {"reply_to": "parent", "quote_of": "quoted", "repost_of": "reposted"}
    return sorted(
        (post.user, kind, target.user, None if kind == "repost_of" else post.at.date())
        for post in posts
        for kind, name in kinds.items()
        if post.state == "public" and (target := getattr(post, name))
    )
