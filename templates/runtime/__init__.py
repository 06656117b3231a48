"""Makes sure that the agent which plays is the one that was trained.

Before the agent is built:

    import rlsubmit_eval
    rlsubmit_eval.install()

From then on replay is neither loaded nor reserved, and a restore that fails or never happens raises RestoreError.
Under `rlsubmit smoke` it also reports what was restored and played. It needs Python 3.6 and, to import, nothing else.
"""
