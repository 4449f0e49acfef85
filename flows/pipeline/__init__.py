"""Plans a request, runs the steps that are due and publishes. Also status, prune, forget and upgrades."""
