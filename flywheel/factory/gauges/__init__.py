"""Measuring a unit's work, and judging it by the readings."""
