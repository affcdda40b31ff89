"""One module for each command; `flywheel.cli` says what a module holds."""
