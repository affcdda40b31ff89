"""Many units at once, each from its brief to the target branch."""
