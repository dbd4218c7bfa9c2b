"""How well rules do on labelled rows."""
