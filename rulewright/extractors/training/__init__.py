"""What the learners share: the training rows, folds, thresholds and synthetic rows."""
