"""Hooks for git, agent sessions and CI: installing them, and answering them."""
