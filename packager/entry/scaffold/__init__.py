"""`init`: the files that make a repository a submission."""
