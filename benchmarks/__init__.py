"""Each figure of docs/performance.md, measured beside its baseline in one run."""
