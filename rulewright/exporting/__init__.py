"""Rules written out in every format. The writers that need the engine are here, and the rest in `interchange`."""
