"""The evaluation image: what describes it, and its build."""
