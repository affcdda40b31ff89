"""Second opinions: on units, and on releases."""
