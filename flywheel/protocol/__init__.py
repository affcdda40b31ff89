"""The protocol's formats and rules, as pure functions: no I/O, clock or async."""
