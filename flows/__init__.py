"""The pipeline around the cores: sources, stages, orchestration, answers and the command line."""

DEFAULT_STORE = "influence-store"
DEFAULT_CONFIG = "influence.toml"
DEFAULT_PORT = 8350
STAGES = ("snapshot", "adjacency", "topics", "ttim", "sictr", "evaluation")
DEMO_POSTS = "simulated-posts.parquet"
