"""A whole target in one module. Its platform takes a text file that names a commit, and starts `play.py`."""

from dataclasses import replace

from packager.targets.git.tag import GitTag

PROFILE = {"host.target": "mailbox", "evaluation.memory": 500_000_000}


class Mailbox(GitTag):
    @staticmethod
    def add_to_entry(draft):
        draft.scaffold.add("play.py", "import run\n\nrun.main()\n")
        draft.scaffold.ignored.append("/letter.txt")

    def try_out(self, outcome, submission, engine, options):
        settings = submission.settings.having({"evaluation.command": ("python", "play.py")})
        super().try_out(outcome, replace(submission, settings=settings), engine, options)

    def publish(self, outcome, candidate, commit, subject):
        super().publish(outcome, candidate, commit, subject)
        (self.repository.root / "letter.txt").write_text(commit)

    def deliver(self, outcome):
        outcome.notes.append("Post letter.txt.")
