"""The pipeline around the cores: sources, stages, orchestration, answers and the command line."""
