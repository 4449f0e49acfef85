"""The six stages. Each after the snapshot is one or more steps; `flows.stages.catalogue` lists them."""
