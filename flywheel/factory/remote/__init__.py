"""Units on other machines, written once over `runtime.Host`.

A unit's tree here stays the one that counts. Its host has a mirror of it, which is brought up to
date before anything runs there, and from which the agent's work is fetched back.
"""
