"""Topic distillation (TTIM §III-A): seeded LDA, each post's shares, and the affinity tensor X_t."""
