"""The one tree grower, and what it is given: tests, ways to split, and ways to cut back."""
