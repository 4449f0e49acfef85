"""A made-up community whose topics, influencers and event are known."""

from flows.simulation.community import Community, Truth, simulate

__all__ = ["Community", "Truth", "simulate"]
