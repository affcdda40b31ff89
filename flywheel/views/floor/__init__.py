"""`flywheel factory`: the floor. `lines` draws it, and `app` makes that live."""
