"""Keeping a factory going while nobody watches, and finding out where it stands afterwards."""
