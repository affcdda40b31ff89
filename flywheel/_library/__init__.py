"""What the `flywheel` namespace adds to the layers below. See docs/library.md."""
