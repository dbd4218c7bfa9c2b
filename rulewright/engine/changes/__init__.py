"""What may be done to an attribute, and what it costs."""
