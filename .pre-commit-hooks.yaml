- id: rlsubmit-check
  name: rlsubmit check
  description: Judge the staged files as a competition's fresh clone would see them.
  entry: rlsubmit check --staged
  language: python
  pass_filenames: false
  always_run: true
