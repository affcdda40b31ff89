"""Review: by hand, by an agent, by a panel of agents, and of a group of units together."""
