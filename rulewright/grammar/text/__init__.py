"""Rule text: the parser and the printer."""
