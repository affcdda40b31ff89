"""Landing through a pull request, for a branch that only GitHub may move."""
