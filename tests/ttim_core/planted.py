"""Small graphs for the core's tests."""

from collections import Counter
from dataclasses import replace

import numpy as np

from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.adjacency import INTERACTION_TYPES
from data_contracts.tables.topics import EARLIER, TICKS
from ttim_core.frames import Memory, build_frames, observe
from ttim_core.graph import NO_TARGET, Cues, Graph, Kind, PostTimeline, Words
from ttim_core.reward import count_acts, measure
from ttim_core.type_weights import TypeStatistics
from ttim_core.worth import PRIOR, experience_from

STARS, BULK, RING, SILENT, RISING = (0, 1), 2, range(3, 9), 9, 10
EVENT = 4
FORUM_USERS = 400


def graph_of(acts, posts, users=None):
    """`acts` are (influencer, actor, type, topic), and `posts` is a user by topic matrix."""
    posts = np.asarray(posts, np.float32)
    edges = {edge: row for row, edge in enumerate(sorted({act[:3] for act in acts}))}
    weights = np.zeros((len(edges), posts.shape[1]), np.float32)
    for act, times in Counter(acts).items():
        weights[edges[act[:3]], act[3]] += times
    columns = np.array([(i, j, INTERACTION_TYPES.index(kind)) for i, j, kind in edges], int).reshape(-1, 3).T
    user, topic = np.nonzero(posts)
    words = Words(user, topic, user % 3, posts[user, topic])
    users = np.arange(len(posts)) if users is None else np.asarray(users)
    times = np.ceil(posts[user, topic]).astype(int)
    author, on = np.repeat(user, times), np.repeat(topic, times)
    timeline = timeline_of(author, 0 * author, 0 * author + NO_TARGET, np.eye(posts.shape[1], dtype="f")[on])
    count, is_blank = weights.sum(axis=1), np.zeros(posts.shape[1], bool)
    return Graph(
        users, *columns, count, np.ones_like(count), weights, posts, 0 * posts, words, timeline, is_blank
    )


def timeline_of(author, tick, target, shares):
    """Trusted posts that are all alike, and whose likes are unknown."""
    kind, ones = np.where(target == NO_TARGET, Kind.ORIGINAL, Kind.REPLY), np.ones(len(author))
    cues = Cues(np.full(len(author), 150), *np.zeros((4, len(author)), bool))
    return PostTimeline(author, tick, kind, target, shares, ones, cues, ones * np.nan, ones * np.nan)


def forum(posts, users):
    """One topic. Each post is (tick, author, the row that it replies to)."""
    tick, author, target = np.array(posts).T
    answered = np.where(target >= 0, author[target], -1)
    acts = [(i, j, "reply", 0) for i, j in zip(answered, author, strict=True) if min(i, j) >= 0 and i != j]
    graph = graph_of(acts, np.bincount(author[author >= 0], minlength=users)[:, None])
    return replace(graph, timeline=timeline_of(author, tick, target, np.ones((len(posts), 1), np.float32)))


def with_posts(graph, **changes):
    """`changes` are fields of the timeline, or of its cues."""
    cues = graph.timeline.cues._replace(
        **{name: changes.pop(name) for name in Cues._fields if name in changes}
    )
    return replace(graph, timeline=graph.timeline._replace(cues=cues, **changes))


def valued(graph, weights=None, experience=None, **settings):
    weights, experience = weights or TypeStatistics().weights(), experience or experience_from(PRIOR)
    return measure(count_acts(graph, weights, TtimSettings(**settings))[0], experience)


def features_of(graph):
    return count_acts(graph, TypeStatistics().weights(), TtimSettings())[1]


def neighbourhood_of(graph, top_words, neighbours):
    return observe(
        graph, TypeStatistics().weights(), TtimSettings(neighbours=neighbours), top_words
    ).neighbourhood


def frames_of(graphs, top_words=3, **settings):
    settings, weights = TtimSettings(**settings), TypeStatistics().weights()
    seen = (observe(graph, weights, settings, top_words) for graph in graphs)
    return list(build_frames(seen, Memory(experience_from(PRIOR)), settings))


def chatter(seed=0, threads=120, users=FORUM_USERS, span=1.0):
    """(time, author, parent) for threads whose replies come soon; early replies draw the most answers."""
    rng, posts = np.random.default_rng(seed), []
    for start in rng.random(threads) * span:
        root = len(posts)
        posts.append((start, rng.integers(20, users), NO_TARGET))
        delays = np.sort(rng.exponential(0.03, rng.poisson(6 * rng.exponential())))
        for place, delay in enumerate(delays):
            reply = len(posts)
            posts.append((start + delay, rng.integers(20, users), root))
            for later in rng.exponential(0.02, rng.poisson(0.08 * (len(delays) - place))):
                posts.append((start + delay + later, rng.integers(20, users), reply))
    return posts


def graph_within(posts, first=0.0, last=1.0):
    """The interval of length 1 that starts at `first`, with the posts up to `last`; and their rows."""
    rows = sorted((row for row, post in enumerate(posts) if first <= post[0] < last), key=posts.__getitem__)
    renumbered = {NO_TARGET: NO_TARGET} | {old: new for new, old in enumerate(rows)}
    inside = [
        (int(TICKS * (time - first)), author, renumbered.get(parent, EARLIER))
        for time, author, parent in map(posts.__getitem__, rows)
    ]
    return forum(inside, FORUM_USERS), rows


def add_thread(posts, time, author, repliers):
    """Returns the rows of the replies."""
    root = len(posts)
    posts.append((time, author, NO_TARGET))
    posts += [(time + 1e-4 * (place + 1), replier, root) for place, replier in enumerate(repliers)]
    return range(root + 1, len(posts))


def replies(*pairs, users):
    """One topic, one post each, and a reply for each (influencer, actor)."""
    return graph_of([(i, j, "reply", 0) for i, j in pairs], np.ones((users, 1)))


def community(intervals=6, users=300, seed=0):
    """A star on each of two topics, a bulk poster, a doubted ring, a silent user, and one with a big day."""
    rng = np.random.default_rng(seed)
    crowd = np.arange(RISING + 1, users)
    appeal = rng.pareto(3, len(crowd))
    graphs = []
    for t in range(intervals):
        posts = rng.poisson(0.5, (users, 2))
        posts[BULK], posts[RING, 0], posts[SILENT] = 400, 100, 0
        audiences = {(STARS[0], 0): 40, (STARS[1], 1): 40, (SILENT, 1): 20, (RISING, 0): 90 * (t == EVENT)}
        acts = [
            (star, int(fan), "reply", topic)
            for (star, topic), fans in audiences.items()
            for fan in rng.choice(crowd, fans)
        ]
        acts += [(i, j, "reply", 0) for i in RING for j in RING if i != j] * 20
        pairs = zip(rng.choice(crowd, 400, p=appeal / appeal.sum()), rng.choice(crowd, 400), strict=True)
        acts += [(int(i), int(j), "reply", i % 2) for i, j in pairs if i != j]
        graph = graph_of(acts, posts)
        graph = replace(graph, trust=np.where(np.isin(graph.actor, RING), 1e-3, graph.trust))
        graphs.append(with_posts(graph, trust=np.where(np.isin(graph.timeline.author, RING), 1e-3, 1)))
    return graphs
