name: rlsubmit check
description: Judge a competition entry as the evaluator's fresh clone will see it.
inputs:
  path:
    description: The repository. Check it out with full history and LFS content, so that nothing is left unchecked.
    default: .
  ref:
    description: The commit or tag to judge.
    default: HEAD
  profile:
    description: aicrowd, obstacle-tower, github, gitlab or huggingface. By default the entry's own.
    default: ""
  strict:
    description: Fail on warnings too.
    default: "false"
runs:
  using: composite
  steps:
    - name: Install rlsubmit
      shell: bash
      run: |
        if [ "${RUNNER_OS:-}" = Windows ]; then python=python programs=Scripts; else python=python3 programs=bin; fi
        "$python" -m venv "$RUNNER_TEMP/rlsubmit"
        "$RUNNER_TEMP/rlsubmit/$programs/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      # Inputs arrive as variables, so that the shell never reads them as code.
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_STRICT: ${{ inputs.strict }}
      run: |
        flags=(--format github -C "$INPUT_PATH")
        if [ -n "$INPUT_PROFILE" ]; then flags+=(--profile "$INPUT_PROFILE"); fi
        if [ "$INPUT_STRICT" = true ]; then flags+=(--strict); fi
        if [ "${RUNNER_OS:-}" = Windows ]; then programs=Scripts; else programs=bin; fi
        "$RUNNER_TEMP/rlsubmit/$programs/rlsubmit" check "${flags[@]}" -- "$INPUT_REF"
