"""Decides which steps are due, runs them and publishes the result."""
