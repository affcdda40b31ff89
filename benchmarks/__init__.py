"""flywheel beside its peers: `python -m benchmarks [NAME...]`.

Each public module here is one benchmark. Its docstring says what is measured, and its
`contenders()` returns `_harness.Contender`s, flywheel's first.
"""
