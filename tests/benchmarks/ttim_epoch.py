"""One TTIM training epoch beside the same sizes built from GATv2Conv and torch.nn.LSTM.

Both get the same cells, neighbours, features, loss and batches. PyTorch Geometric gets only the real edges,
without the padding that TTIM carries. Run: python -m tests.benchmarks.ttim_epoch
"""

import time
from importlib.util import find_spec

import jax
import numpy as np

from data_contracts.settings.ttim import TtimSettings
from tests.ttim_core.planted import frames_of, graph_of
from ttim_core.episodes import IS_CARRIED, States, sample_episodes
from ttim_core.frames import FORECAST_PARTS, SCORE_PARTS
from ttim_core.neighbourhood import LINK_FEATURES, node_features
from ttim_core.programs import programs_for
from ttim_core.training import BATCH_GROUPS, POOL_GROUPS

SETTINGS, TOP_WORDS, USERS, ACTS, TOPICS = TtimSettings(), 10, 8000, 20_000, 10


def make_batches():
    rng, graphs = np.random.default_rng(0), []
    appeal = rng.pareto(1.5, USERS)
    for _ in range(SETTINGS.window):
        ends = zip(rng.choice(USERS, ACTS, p=appeal / appeal.sum()), rng.choice(USERS, ACTS), strict=True)
        acts = [(i, j, "reply", i % TOPICS) for i, j in ends if i != j]
        graphs.append(graph_of(acts, rng.poisson(0.2, (USERS, TOPICS))))
    blank = States(np.zeros(0, int), np.zeros((0, 2 * SETTINGS.hidden), np.float32))
    pool = sample_episodes(frames_of(graphs, TOP_WORDS), [blank], SETTINGS.window, POOL_GROUPS, rng)
    return [pool.select(groups) for groups in np.arange(POOL_GROUPS).reshape(-1, BATCH_GROUPS)]


def our_epoch(batches):
    model = programs_for(SETTINGS, TOP_WORDS)
    numbers = np.array([SETTINGS.zeta1, SETTINGS.zeta2, SETTINGS.learning_rate], np.float32)
    first = model.initial_state(np.random.default_rng(0))

    def epoch():
        state = tuple(first)
        for batch in batches:
            state, _ = model.train_step(state, tuple(batch), numbers)
        jax.block_until_ready(state)

    return epoch


def peer_epoch(batches):
    import torch
    from torch_geometric.nn import GATv2Conv

    features, hidden = node_features(TOP_WORDS), SETTINGS.hidden
    attention = GATv2Conv(features, hidden, edge_dim=LINK_FEATURES, add_self_loops=False)
    lstm = torch.nn.LSTM(features + hidden + SCORE_PARTS + FORECAST_PARTS, hidden)
    gates = torch.nn.Linear(hidden, SCORE_PARTS + FORECAST_PARTS)
    optimiser = torch.optim.AdamW(torch.nn.ModuleList([attention, lstm, gates]).parameters(), fused=True)

    def convert(batch):
        rows, slots = batch.inputs.swapaxes(0, 1).reshape(-1, batch.inputs.shape[-1]), SETTINGS.neighbours + 1
        parts, links, nodes = np.split(
            rows, np.cumsum([SCORE_PARTS + FORECAST_PARTS, slots * LINK_FEATURES]), 1
        )
        links, nodes = (each.reshape(len(rows), slots, -1) for each in (links, nodes))
        is_tie, targets = links.any(axis=2), batch.facts.transpose(3, 1, 0, 2)[:IS_CARRIED]
        edges = np.stack([np.arange(is_tie.sum()), np.nonzero(is_tie)[0]])
        return [
            torch.tensor(each) for each in (nodes[is_tie], nodes[:, 0], edges, links[is_tie], parts, *targets)
        ]

    def log_shares(parts, weights):
        logits = torch.log(parts.sum(-1) + 1e-12).view_as(weights)
        return logits - torch.logsumexp(logits + torch.log(weights + 1e-30), -1, keepdim=True)

    def surprise(shares, mass):
        return -(mass / (mass.sum(-1, keepdim=True) + 1e-12) * shares).sum(-1).mean()

    converted = [convert(batch) for batch in batches]

    def epoch():
        for others, own, edges, links, parts, sample_weight, reward, later in converted:
            propagated = attention((others, own), edges, links).relu()
            output, _ = lstm(
                torch.cat([own, parts, propagated], 1).view(SETTINGS.window, len(own) // SETTINGS.window, -1)
            )
            gated = gates(output.flatten(0, 1)).tanh().exp() * parts
            score, forecast = (
                log_shares(gated[:, :SCORE_PARTS], sample_weight),
                log_shares(gated[:, SCORE_PARTS:], sample_weight),
            )
            change = (sample_weight[1:] * (score / 2).exp().diff(dim=0).square()).sum(-1).mean()
            loss = (
                surprise(score, sample_weight * reward)
                + SETTINGS.zeta2 * change
                + surprise(forecast, sample_weight * later)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return epoch


def timed(epoch):
    started = time.perf_counter()
    epoch()
    return time.perf_counter() - started


def run(quick):
    batches = make_batches()
    common = {
        "work": "TTIM training epoch",
        "input": f"{len(batches) * batches[0].facts[..., IS_CARRIED].size:,} cell-intervals",
    }
    peer = "PyTorch Geometric GATv2Conv + torch.nn.LSTM"
    epochs = {"influence": our_epoch(batches)}
    if find_spec("torch_geometric"):
        epochs[peer] = peer_epoch(batches)
    first = {method: timed(epoch) for method, epoch in epochs.items()}
    seconds = np.median(
        [[timed(epoch) for epoch in epochs.values()] for _ in range(3 if quick else 15)], axis=0
    )
    rows = [
        common
        | {
            "method": method,
            "seconds": float(each),
            "note": f"first epoch, with any compiling: {first[method]:.2f} s",
        }
        for method, each in zip(epochs, seconds, strict=True)
    ]
    if peer not in epochs:
        rows.append(common | {"method": peer, "seconds": None, "note": "skipped: not installed"})
    return rows


if __name__ == "__main__":
    print(*run(quick=False), sep="\n")
