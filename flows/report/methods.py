"""A paragraph for a paper's methods section, with this run's own figures and settings."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from statistics import median
from typing import Any

from data_contracts.settings import Settings
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, LIST_WEIGHTS, WORTH
from flows.answers.filters import suspects
from flows.stages.curation import Curation
from flows.store.results import Results

_MODEL_SETTINGS = {"adjacency", "topics", "trust", "ttim", "sictr"}
_TTIM = (
    "Zheng et al., “Measuring Time-Sensitive and Topic-Specific Influence in Social Networks with LSTM and "
    "Self-Attention”"
)


def methods_paragraph(results: Results, curation: Curation, people: int) -> str:
    """It holds no word of the posts or of the settings' lists, so a pseudonymous report can carry it."""
    state, settings = results.state, results.settings
    topics, interval, fits = curation.listed, settings.interval, len(state.blocks)
    source = {
        "words": "latent Dirichlet allocation over threads, as the consensus of several fits",
        "hashtags": "the commonest hashtags",
        "community": "the communities that the posts name",
    }[settings.topics.source]
    remarks = {
        "seeded with chosen words": topics["is_seeded"].sum(),
        "more merged into them": len(curation.merges),
        "more hidden": curation.topics.filter(is_blank=False, is_listed=False).height,
    }
    curated = ", ".join(f"{count} {remark}" for remark, count in remarks.items() if count)
    stability = topics["stability"].drop_nulls().to_list()
    weights = [f"{row['type']} {row['weight']:.2f}" for row in results.read(INTERACTION_WEIGHTS).to_dicts()]
    doubted, changed = suspects(results)["user"].n_unique(), ", ".join(_changed(settings))
    excluded = f" and {len(settings.exclude)} chosen account(s)" if settings.exclude else ""
    sentences = [
        f"We analysed {sum(state.post_counts.values()):,} posts written from {state.first_day} to "
        f"{state.last_day}, in {len(state.intervals):,} interval{'s' * (len(state.intervals) > 1)} of one "
        f"{interval} (UTC), with influence {version('influence')}.",
        state.partial and f"The posts cover {len(state.partial)} of the intervals only in part.",
        f"Known bots{excluded} were left out.",
        f"Each post was divided among {topics.height} topic{'s' * (topics.height != 1)}"
        f"{f' ({curated})' if curated else ''}, taken from {source}.",
        stability
        and f"Their stability on other samples of the threads, on a scale of 0 to 1, ran from "
        f"{min(stability):.2f} to {max(stability):.2f} (median {median(stability):.2f}).",
        f"For {people:,} people, we estimated each one's share of the influence on each topic in each "
        f"{interval} with an adaptation of TTIM ({_TTIM}), which passes attention over the graph of "
        "interactions and carries a recurrent state through time.",
        results.find(WORTH)
        and "A post's worth was modelled from its place in its thread, starting from weights fitted on other "
        "communities and learning from any likes and accepted answers of earlier intervals.",
        "The model was fitted once, over the whole range."
        if fits == 1
        else f"The model was fitted in a chain of {fits:,} fits, none of which saw a later fit's posts.",
        results.find(LIST_WEIGHTS)
        and "Shares were combined over topics and intervals in proportion to the activity in each.",
        weights and f"The learned weights of the interactions were {', '.join(weights)}.",
        doubted
        and f"The lists leave out {doubted:,} account(s) whose pattern of activity suggested automation or "
        "coordination.",
        f"The random seed was {settings.seed}, and the models' settings were the defaults"
        + (f" except for {changed}." if changed else "."),
        "Scores measure attention received within these posts, not persuasion or approval.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _changed(settings: Settings) -> Iterator[str]:
    given, usual = (each.model_dump(include=_MODEL_SETTINGS) for each in (settings, Settings()))
    for section, values in given.items():
        for name, value in values.items():
            if value != usual[section][name]:
                yield f"{section}.{name}{_stated(value)}"


def _stated(value: Any) -> str:
    """Lists and free text may name people or folders."""
    is_plain = not isinstance(value, Mapping | tuple | list) and "/" not in str(value)
    return f" = {value}" if is_plain else ""
