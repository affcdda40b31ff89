"""One attempt of an agent at a unit: dispatch, supervision and its record."""
