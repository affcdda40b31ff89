"""The working trees that units run in, and what each needs to be ready."""
