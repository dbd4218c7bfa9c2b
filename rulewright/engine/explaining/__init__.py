"""Why a record got its outcome: the path in words, the main reasons, and `why`."""
