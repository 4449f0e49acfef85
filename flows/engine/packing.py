"""Which outputs of a chain are stored together: those of small links that late data is not expected in."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from flows.engine.retention import STRIDE
from flows.engine.step import Step
from flows.store.outputs import Output, is_shared
from flows.store.packs import Member, held_of, write_pack
from flows.store.results import Results, keep_output
from flows.store.state import State

# Reading one link of a pack decodes the others too, and a night that closes a pack writes it all.
_MOST_POSTS = 16_000


def spans(state: State) -> list[list[date]]:
    """The last intervals of the links that go together: 8, then 64 and so on, so each is moved few times."""
    settled = state.intervals[-1] - timedelta(max(state.settings.run.repair_days, 1))
    blocks, found, length = (
        [block for block in state.blocks if block[-1] <= settled],
        dict[int, list[date]](),
        STRIDE,
    )
    posts = [sum(state.post_counts[start] for start in block) for block in blocks]
    while length <= len(blocks):
        for first in range(0, len(blocks) - length + 1, length):
            if sum(posts[first : first + length]) <= _MOST_POSTS:
                found = {start: span for start, span in found.items() if not first <= start < first + length}
                found[first] = [block[-1] for block in blocks[first : first + length]]
        length *= STRIDE
    return [found[first] for first in sorted(found)]


def pack_outputs(steps: Iterable[Step], results: Results) -> None:
    """Afterwards no pack holds rows that the state has replaced, such as those of a forgotten person."""
    state, packs = results.state, {}
    span_of = {last: span[0] for span in spans(state) for last in span}
    for step in steps:
        groups: dict[date | str, dict[date, Output]] = defaultdict(dict)
        for last, output in sorted(state.outputs.get(step.name, {}).items()):
            is_apart = (step.models and output.is_whole) or any(map(is_shared, output.digests))
            if last in span_of and not is_apart:
                groups[span_of[last]][last] = output
            elif isinstance(output, Member):
                groups[output.pack.key][last] = output
        for group in groups.values():
            if len(group) == 1 and not any(output.is_packed for output in group.values()):
                continue
            held = held_of(group)
            alike = (p for p in state.packs.values() if p.held == held and p.output.is_intact(results.root))
            pack = next(alike, None) or write_pack(results.root, step.name, group)
            keep_output(results.root, pack.output)
            packs[pack.output.key] = pack
            for last, member in pack.members.items():
                results.add(last, member)
    state.packs = packs
