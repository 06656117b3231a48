#!/bin/sh
# Trains a CartPole agent with Dopamine's own command, and packs it. Usage: demo.sh FOLDER
set -eu
examples=$(cd "$(dirname "$0")/cartpole" && pwd)
mkdir -p "$1"
cd "$1"
folder=$PWD

echo "Training a JAX DQN on CartPole, which takes about a minute. Dopamine's output is in $1/train.log."
(cd "$examples" && python -m dopamine.discrete_domains.train --base_dir "$folder/run" --gin_files jax_dqn.gin) \
  >train.log 2>&1 || { tail train.log; exit 1; }

git var GIT_COMMITTER_IDENT >/dev/null 2>&1 || export \
  GIT_AUTHOR_NAME=demo GIT_AUTHOR_EMAIL=demo@example.com GIT_COMMITTER_NAME=demo GIT_COMMITTER_EMAIL=demo@example.com

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
show rlsubmit init run --gin "$examples/jax_dqn.gin" --python python -C entry --challenge demo
show rlsubmit pack run -C entry --iteration best --min-return 100 --report report.html
