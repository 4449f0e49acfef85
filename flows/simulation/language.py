"""The words of the simulated community: a few real ones for each theme, then a Zipf tail of invented ones."""

import numpy as np
import polars as pl

THEMES = {
    "coffee": "coffee espresso roast grinder beans barista latte crema arabica kettle decaf mocha",
    "cycling": "cycling bike saddle gravel pedal helmet derailleur sprint tyres handlebar peloton cadence",
    "astronomy": "astronomy telescope galaxy nebula orbit planet comet eyepiece lunar stars saturn meteor",
    "gardening": "gardening compost seedlings tomatoes soil mulch pruning shed roses weeds harvest bulbs",
    "chess": "chess gambit endgame bishop rook pawn checkmate blitz knight tournament castling grandmaster",
    "baking": "baking sourdough flour oven dough yeast crust pastry loaf kneading butter croissant",
    "jazz": "jazz saxophone trumpet swing solo chords bebop quartet vinyl drummer piano melody",
    "climbing": "climbing boulder rope harness belay crag chalk summit carabiner granite overhang rappel",
    "photography": "photography lens aperture shutter tripod portrait focus camera film bokeh flash sensor",
    "sailing": "sailing mast harbour keel regatta anchor rudder tide spinnaker hull marina dinghy",
}
EVENT_THEME = "astronomy"
EVENT_WORDS = ("eclipse", "totality", "corona", "umbra")

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_COMMON_SHARE, _EVENT_SHARE, _MEAN_WORDS = 0.2, 0.4, 10


def draw(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` positions, each chosen in proportion to its weight."""
    return rng.permutation(np.repeat(np.arange(len(weights)), rng.multinomial(size, weights / weights.sum())))


class Language:
    """A list of words for each theme and one for all, growing with the posts as Heaps' law has it."""

    def __init__(self, posts: int) -> None:
        self.size = int(np.clip(0.25 * posts**0.7, 50, 20_000))
        lists = len(THEMES) + 1
        numbers = np.arange(lists * self.size) * 7919 % len(_SYLLABLES) ** 3
        digits = np.unravel_index(numbers, (len(_SYLLABLES),) * 3)
        words = [
            "".join(parts) for parts in zip(*(np.array(_SYLLABLES)[d].tolist() for d in digits), strict=True)
        ]
        for theme, real in enumerate(map(str.split, THEMES.values())):
            words[theme * self.size : theme * self.size + len(real)] = real
        self.words = pl.Series([*words, *EVENT_WORDS])

    def write(self, themes: np.ndarray, is_event: np.ndarray, rng: np.random.Generator) -> pl.Series:
        """A text for each post."""
        lengths = 3 + rng.poisson(_MEAN_WORDS - 3, len(themes))
        count = int(lengths.sum())
        words = np.repeat(themes, lengths) * self.size + draw(1 / (np.arange(self.size) + 2.0), count, rng)
        common = rng.random(count) < _COMMON_SHARE
        flatter = 1 / (np.arange(self.size) + 50.0)
        words[common] = len(THEMES) * self.size + draw(flatter, int(common.sum()), rng)
        event = np.repeat(is_event, lengths) & (rng.random(count) < _EVENT_SHARE)
        words[event] = len(self.words) - 1 - rng.integers(len(EVENT_WORDS), size=int(event.sum()))
        tokens = pl.DataFrame(
            {"post": np.repeat(np.arange(len(themes)), lengths), "word": self.words.gather(words)}
        )
        return (
            tokens.set_sorted("post").group_by("post", maintain_order=True).agg("word")["word"].list.join(" ")
        )
