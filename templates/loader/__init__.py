"""Makes sure that the agent which plays is the one that was trained.

    import rlsubmit_eval

    act = rlsubmit_eval.load_policy()
    action = act(observation)  # Call act.reset() before each episode.

In a loop that builds the agent itself, call `rlsubmit_eval.install()` first. From then on replay is neither loaded nor
reserved, and a restore that fails or never happens raises RestoreError.

This file needs Python 3.6 and, to import, nothing else.
"""
