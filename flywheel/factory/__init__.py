"""The verbs. Each is a function of an open `Factory`, or of its `Paths` if it only reads."""
