"""Models of competing risks. Each predicts the cumulative incidence of cause 1."""
