"""What the layers agree on: the tables, the settings, the errors, and the arrays that both cores use."""
