"""The pipeline around the cores: sources, stages, orchestration, answers and the command line."""

DEFAULT_STORE = "influence-store"
DEFAULT_CONFIG = "influence.toml"
STAGES = ("snapshot", "adjacency", "topics", "ttim", "sictr", "evaluation")
DEMO_POSTS = "simulated-posts.parquet"
