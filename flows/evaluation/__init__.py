"""The models beside their baselines."""
