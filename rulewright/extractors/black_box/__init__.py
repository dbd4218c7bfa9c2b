"""A few rules that explain any model."""
