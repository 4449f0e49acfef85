"""Which outputs of a chain keep their models. The others are fitted again if late data needs theirs."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import count, takewhile
from pathlib import Path

from flows.engine.step import Step
from flows.store.outputs import Output, file_name, thin_output
from flows.store.results import Results
from flows.store.state import State

# Models are kept at multiples of this many intervals, of its square, and so on.
STRIDE = 8


def checkpoints(intervals: Sequence[date], repair_days: int) -> set[date]:
    """For each stride, its last multiple before the days that late data is expected in, and any later ones.

    So they grow with the logarithm of the chain's length, and repairing data that is n intervals late
    takes a number of fits that is, on average, in proportion to n.
    """
    settled = sum(start + timedelta(repair_days) <= intervals[-1] for start in intervals)
    strides = takewhile(lambda stride: stride <= len(intervals), (STRIDE**power for power in count(1)))
    return {
        start for stride in strides for start in intervals[max(settled // stride, 1) * stride - 1 :: stride]
    }


class Retention:
    """Thins a state's outputs. Their files go once none of the states `in_use` counts on them."""

    def __init__(self, in_use: Sequence[State]) -> None:
        self._in_use = {output.key for state in in_use for output in state.all_outputs() if output.is_whole}

    def kept(self, step: Step, results: Results) -> set[date]:
        """The last intervals of the units that stay whole. A joint fit is the dearest to repeat."""
        state, blocks = results.state, [unit.intervals for unit in step.units(results)]
        marks = checkpoints(state.intervals, state.settings.run.repair_days) | {state.joint_until}
        always = [blocks[place] for place in step.kept_whole if -len(blocks) <= place < len(blocks)]
        return {block[-1] for block in blocks if block in always or not marks.isdisjoint(block)}

    def thin(self, step: Step, results: Results, last: date, output: Output) -> None:
        self.free(results.root, self.mark(step, results, last, output))

    def mark(self, step: Step, results: Results, last: date, output: Output) -> Output:
        results.add(last, thinned := output.without({file_name(table) for table in step.models}))
        return thinned

    def free(self, root: Path, thinned: Output) -> int:
        """Returns the bytes freed."""
        return 0 if thinned.key in self._in_use else thin_output(root, thinned)
