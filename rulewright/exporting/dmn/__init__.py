"""Rules as a DMN model. `docs/dmn.md` says what each statement becomes."""
