"""Read-only renderings of state. Text from agents and users stays text in all of them."""
