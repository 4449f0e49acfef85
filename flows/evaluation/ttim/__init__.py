"""TTIM beside its baselines."""

from flows.evaluation.ttim.suite import evaluate

__all__ = ["evaluate"]
