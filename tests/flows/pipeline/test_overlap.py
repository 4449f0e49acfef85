import gc
import sys
from threading import Event

import pytest

from data_contracts.errors import DivergedError
from flows import api
from flows.stages.topics import split
from flows.stages.ttim import stage
from tests.stores import FIRST, LAST, SMALL, contents


def test_a_link_goes_on_while_the_step_before_is_at_later_ones(posts, clean_chain, tmp_path, monkeypatch):
    """Topics' last link waits for TTIM's first, and then fails: no step may wait for it for ever."""
    has_begun, real_topics, real_ttim = Event(), split.run, stage.fit_and_score
    usual = sys.getswitchinterval(), gc.get_threshold()

    def topics(work):
        if work.intervals == (LAST,):
            raise DivergedError("overlapped" if has_begun.wait(60) else "in turn")
        real_topics(work)

    with monkeypatch.context() as patch, pytest.raises(DivergedError, match="overlapped"):
        patch.setattr(split, "run", topics)
        patch.setattr(stage, "fit_and_score", lambda work: (has_begun.set(), real_ttim(work)))
        api.backfill(posts, since=FIRST, until=LAST, store=tmp_path, settings=SMALL)
    failed = api.status(store=tmp_path).table.filter(state="failed")
    assert failed.select("stage", "interval").rows() == [("topics", LAST)]
    assert (sys.getswitchinterval(), gc.get_threshold()) == usual

    api.backfill(since=FIRST, until=LAST, store=tmp_path)
    assert contents(tmp_path) == contents(clean_chain)
