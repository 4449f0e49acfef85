"""The TTIM paper: seeded topics, influence attention, the matrix LSTM and its baselines."""
