"""All statistics, for matches, scores and judges alike. Every claim is wrong at most `RISK` of the time."""

RISK = 0.05
