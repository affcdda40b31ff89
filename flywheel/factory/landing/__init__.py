"""Moving the target branch, and only ever to a commit that has been measured."""
