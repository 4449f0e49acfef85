"""The SICTR paper: biterm topics, influence measures, collaborative topic regression."""
