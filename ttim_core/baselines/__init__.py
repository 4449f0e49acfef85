"""What TTIM is compared with. Each scores the users of one interval's graph."""
