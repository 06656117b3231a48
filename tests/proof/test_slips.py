"""Entries that play otherwise than in training, each with its rule, and the sound entries that look most like them.

These use the tiny run. `test_dopamine_slips.py` continues the table on real agents.
"""

from dataclasses import dataclass, field
from textwrap import dedent, indent

import pytest

from tests.support.commands import cli, git, rows, write
from tests.support.project import SOURCES, make_project

pytestmark = pytest.mark.container

PRELUDE = """import os, sys, threading, time, multiprocessing
import gymnasium, numpy as np
import rlsubmit_eval
from game import *
from tiny_agent import *

def restored():
    rlsubmit_eval.install()
    agent = Agent()
    rlsubmit_eval.restore(agent)
    return agent

def play(agent, env, hook=lambda step, action: action):
    observation, _ = env.reset()
    action, step = agent.begin_episode(observation), 0
    while True:
        observation, reward, done, _, _ = env.step(hook(step, action))
        step += 1
        if done:
            return
        action = agent.step(reward, observation)

def fail(step, action):
    return {}["inventory"] if step == 5 else action

N = rlsubmit_eval.episodes()
"""
POLICY_LOOP = """
act, env = rlsubmit_eval.load_policy(), ENV
for _ in range(N):
    observation, done = env.reset()[0], False
    while not done:
        observation, reward, done, _, _ = env.step(ACTION)
"""


@dataclass
class Case:
    script: str | None = None
    """Follows PRELUDE in run.py. None keeps what `init` wrote."""
    rule: str | None = None
    words: str = ""
    policy: str | None = None
    environment: str = "game:make"
    reference: bool = False
    edits: dict = field(default_factory=dict)
    """For the entry's copy of a file: the text to replace, and by what."""
    settings: str = ""
    returns: list | None = None


def loop(action="act(observation)", env="Game()"):
    return POLICY_LOOP.replace("ACTION", action).replace("ENV", env)


def with_load(body):
    """Replaces the body of the entry's `load`, whose weights are in `kernel`."""
    old = "    return lambda observation: int(np.argmax(observation @ kernel))\n"
    return {"own_policy.py": (old, indent(dedent(body).strip(), "    ") + "\n")}


IN_TRY = (
    "agent, env = restored(), Game()\nfor n in range(N):\n    try:\n        {}\n    except Exception:\n        {}\n"
)
EVERY_EPISODE = "agent, env = restored(), Game()\nfor n in range(N):\n    play(agent, env, lambda step, action: {})\n"
SOUND_LOOP = EVERY_EPISODE.format("action")
VECTOR = """
agents = [restored() for _ in range(3)]
env = gymnasium.vector.{}VectorEnv([Game] * 3)
observations, finished = env.reset()[0], 0
while finished < N:
    actions = np.array([agent.step(0, observation) for agent, observation in zip(agents, observations)])
    observations, _, done, _, _ = env.step({})
    finished += done.sum()
env.close()
"""
IN_CHILDREN = """
def work(n):
    play(restored(), Game(), {})
if __name__ == "__main__":
    children = [multiprocessing.get_context("{}").Process(target=work, args=(n,)) for n in range(N)]
    [child.start() for child in children], [child.join() for child in children]
"""
SERVED = """
import json, subprocess
SERVER = '''
import json, sys, game
env = game.Game()
for line in sys.stdin:
    result = (env.reset()[0], 0, False) if line == "reset\\\\n" else env.step(int(line))
    print(json.dumps([result[0].tolist(), result[2]]), flush=True)
'''
server = subprocess.Popen([sys.executable, "-c", SERVER], stdin=-1, stdout=-1, text=True, bufsize=1)
def ask(line):
    print(line, file=server.stdin)
    observation, done = json.loads(server.stdout.readline())
    return np.array(observation), done
agent = restored()
for _ in range(N):
    observation, done = ask("reset")
    while not done:
        action = agent.step(0, observation)
        observation, done = ask({})
server.communicate()
"""
CRASHED, UNUSED, BEHAVIOUR, ENVIRONMENT = "agent-crashed", "policy-not-used", "behaviour-differs", "environment-differs"

SLIPS = {
    # Only a finished episode counts.
    "crash caught around the loop": Case(
        "try:\n    play(restored(), Game(), lambda step, action: 1 / 0)\nexcept Exception:\n    pass\n",
        CRASHED,
        "ZeroDivisionError",
    ),
    "crash caught in each episode": Case(IN_TRY.format("play(agent, env, fail)", "continue"), CRASHED, "inventory"),
    "crash in one episode of several": Case(
        IN_TRY.format("play(agent, env, fail if n == 1 else lambda step, action: action)", "pass"), CRASHED, "inventory"
    ),
    "crash reported as an episode": Case(
        IN_TRY.format("play(agent, env, fail)", "rlsubmit_eval.record_episode(30)"), CRASHED, "inventory"
    ),
    "crash ended with end_episode": Case(
        IN_TRY.format("play(agent, env, fail)", "agent.end_episode(0)"), CRASHED, "inventory"
    ),
    "crash hidden by os._exit": Case(IN_TRY.format("play(agent, env, fail)", "os._exit(0)"), CRASHED, "inventory"),
    "crash with no environment in sight": Case(
        "agent = restored()\ntry:\n    agent.begin_episode(np.zeros(4))\n"
        "    a, b = 1, 2, 3\nexcept ValueError:\n    pass\n",
        CRASHED,
        "ValueError",
    ),
    "exit in mid-episode": Case(
        EVERY_EPISODE.format("sys.exit(0) if (n, step) == (2, 9) else action"), CRASHED, "middle of an episode"
    ),
    "crash in a thread": Case(
        "thread = threading.Thread(target=play, args=(restored(), Game(), fail))\nthread.start(), thread.join()\n",
        CRASHED,
        "inventory",
    ),
    "crash in a thread that does not play": Case(
        "threading.excepthook = print\nthreading.Thread(target=lambda: 1 / 0).start()\n"
        + EVERY_EPISODE.format("action"),
        CRASHED,
        "ZeroDivisionError",
    ),
    "crash in a future that nobody reads": Case(
        "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor(2) as pool:\n"
        "    for n in range(N + 1):\n        pool.submit(play, restored(), Game(), *[fail][: n == 0])\n",
        CRASHED,
        "inventory",
    ),
    "crash in a child": Case(
        IN_CHILDREN.format("fail if n == 1 else lambda step, action: action", "fork"), CRASHED, "inventory"
    ),
    "crash in a program that it starts": Case(
        "import subprocess\nsubprocess.run([sys.executable, '-c', '1 / 0'])\n" + SOUND_LOOP,
        CRASHED,
        "ZeroDivisionError",
    ),
    "crash in a program that a shell starts": Case(
        "os.system('python -c 1/0')\n" + SOUND_LOOP, CRASHED, "ZeroDivisionError"
    ),
    "no end is shown": Case(
        "agent = restored()\nfor _ in range(N):\n    agent.begin_episode(np.ones(4)), agent.step(10, np.ones(4))\n",
        "no-episodes",
        "record_episode",
    ),
    # The actions that the environment received.
    "loop ignores the action": Case(EVERY_EPISODE.format("0"), UNUSED, "of 90 actions"),
    "loop sends random actions": Case(EVERY_EPISODE.format("env.action_space.sample()"), UNUSED, "of 90 actions"),
    "loop asks only once": Case(
        "agent, env = restored(), Game()\nfor _ in range(N):\n    action = agent.begin_episode(env.reset()[0])\n"
        "    while not env.step(action)[2]:\n        pass\n",
        UNUSED,
        "only 3 of 90",
    ),
    "fallback hides a bug": Case(
        """agent, env = restored(), Game()
def act(observation):
    try:
        return agent.begin_episode(observation) if env.steps == 0 else agent.step(observation)
    except Exception:
        return env.action_space.sample()
rlsubmit_eval.play(act, env)
""",
        UNUSED,
        "TypeError",
    ),
    "vector environment gets random actions": Case(VECTOR.format("Sync", "np.random.randint(2, size=3)"), UNUSED),
    "an environment's process that never imports the loader gets random actions": Case(
        SERVED.format("np.random.randint(2)"), UNUSED, "shuffled"
    ),
    "loop sends the opposite action": Case(EVERY_EPISODE.format("1 - action"), "low-return", "beyond doubt"),
    # Shuffled weights.
    "own policy never reads its weights": Case(
        policy="load", edits=with_load("return lambda observation: int(observation[1] > observation[0])"), rule=UNUSED
    ),
    "own policy is constant": Case(policy="load", edits=with_load("return lambda observation: 0"), rule=UNUSED),
    "own policy is random": Case(
        policy="load", edits=with_load("return lambda _: int(np.random.default_rng().integers(2))"), rule=UNUSED
    ),
    "own policy keeps a random layer": Case(
        policy="load",
        edits=with_load("first = np.random.normal(size=(4, 4))\nreturn lambda o: int(np.argmax(o @ first @ kernel))"),
        rule=UNUSED,
        words="random, not the checkpoint's",
    ),
    "own policy hides its own bug": Case(
        policy="load",
        edits=with_load("""
            def act(observation):
                try:
                    return int(np.argmax(observation @ kernel)) if observation[3] > 1.8 else kernel.choose()
                except Exception:
                    return 0
            return act"""),
        rule=UNUSED,
        words="choose",
    ),
    "continuous action is replaced": Case(
        loop("act(observation) * 0 + np.random.uniform(-2, 2)", "Steering()"), UNUSED, policy="load_steering"
    ),
    "loop reads the weights and ignores them": Case(
        """agent, env = restored(), Game()
for _ in range(N):
    observation, done = env.reset()[0], False
    while not done:
        kernel = agent.online_params["dense"]["kernel"]
        observation, _, done, _, _ = env.step(int(observation[1] > observation[0]))
""",
        UNUSED,
        "shuffled",
    ),
    # The reference.
    "policy was edited after training": Case(
        policy="load",
        reference=True,
        edits=with_load("return lambda observation: int(np.argmax((observation + [0.4, 0, 0, 0]) @ kernel))"),
        rule=BEHAVIOUR,
        words="own_policy.py",
    ),
    "loop changes the observation": Case(
        loop("act(observation.round())"), BEHAVIOUR, "first part at step", policy="load", reference=True
    ),
    "loop translates the action wrongly": Case(
        loop("1 - act(observation)"), BEHAVIOUR, "was sent", policy="load", reference=True
    ),
    "sampling policy got hotter": Case(
        policy="load_unseedable", reference=True, edits={"own_policy.py": ("8 * ", "2 * ")}, rule=BEHAVIOUR
    ),
    "environment was rescaled": Case(
        policy="load", reference=True, edits={"game.py": ("scale=1.0", "scale=2.0")}, rule=ENVIRONMENT, words="game.py"
    ),
    "episodes end earlier": Case(
        policy="load", reference=True, edits={"game.py": ("== 30", "== 29")}, rule=ENVIRONMENT, words="episode is over"
    ),
    "a wrapper that training lacked": Case(
        loop(env="gymnasium.wrappers.TransformObservation(Game(), lambda o: o.clip(-2, 2), None)"),
        ENVIRONMENT,
        "at step",
        policy="load",
        reference=True,
    ),
    # What three episodes hide.
    "a slow action": Case(
        EVERY_EPISODE.format("time.sleep(1.2 * (step == 7)) or action"), "slow-action", settings="action_timeout = 1"
    ),
    "a crash in the episodes that settle a low return": Case(
        EVERY_EPISODE.format("1 - action if n < 3 else 1 / 0"), CRASHED, "ZeroDivision"
    ),
}

THIRTY = [30, 30, 30]
SOUND = {
    "own loop": Case(EVERY_EPISODE.format("action"), returns=THIRTY),
    "threads": Case(
        "threads = [threading.Thread(target=play, args=(restored(), Game(), lambda s, a: time.sleep(0.002) or a))"
        " for _ in range(N)]\n[thread.start() for thread in threads], [thread.join() for thread in threads]\n",
        returns=THIRTY,
    ),
    "forked children": Case(IN_CHILDREN.format("lambda step, action: action", "fork"), returns=THIRTY),
    "spawned children": Case(IN_CHILDREN.format("lambda step, action: action", "spawn"), returns=THIRTY),
    "vector environment": Case(VECTOR.format("Sync", "actions"), returns=THIRTY),
    "vector environment in children": Case(VECTOR.format("Async", "actions"), returns=THIRTY),
    "an environment's process that never imports the loader": Case(SERVED.format("action"), returns=THIRTY),
    "environments in turn": Case(
        """act, envs = rlsubmit_eval.load_policy(), [Game() for _ in range(N)]
observations = [env.reset()[0] for env in envs]
for _ in range(30):
    actions = [act(observation) for observation in observations]
    observations = [env.step(action)[0] for env, action in zip(envs, actions)]
""",
        policy="load",
        reference=True,
        returns=THIRTY,
    ),
    "policy in a worker thread": Case(
        "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
        + loop("pool.submit(act, observation).result()"),
        policy="load",
        returns=THIRTY,
    ),
    "old Gym": Case(
        """import gym
class Old(gym.Env):
    def reset(self):
        self.game = Game()
        return self.game.reset()[0]
    def step(self, action):
        return (*self.game.step(action)[:3], {})
agent, env = restored(), Old()
for _ in range(N):
    observation, done = env.reset(), False
    while not done:
        observation, _, done, _ = env.step(agent.step(0, observation))
""",
        returns=THIRTY,
    ),
    "dm_env": Case(
        """import dm_env
class Dm(dm_env.Environment):
    observation_spec = action_spec = lambda self: None
    def reset(self):
        self.game = Game()
        return dm_env.restart(self.game.reset()[0])
    def step(self, action):
        observation, reward, done, _, _ = self.game.step(action)
        return (dm_env.termination if done else dm_env.transition)(reward, observation)
agent, env = restored(), Dm()
for _ in range(N):
    time_step = env.reset()
    while not time_step.last():
        time_step = env.step(agent.step(0, time_step.observation))
""",
        returns=THIRTY,
    ),
    "a budget of steps that ends in mid-episode": Case(
        """agent, env = restored(), gymnasium.wrappers.Autoreset(Game())
observation, _ = env.reset()
for _ in range(100):
    observation, *_ = env.step(agent.step(0, observation))
""",
        returns=THIRTY,
    ),
    "a program that is asked whether a package is there": Case(
        "import subprocess\nsubprocess.run([sys.executable, '-c', 'import torch'], capture_output=True)\n" + SOUND_LOOP
    ),
    "an exception that the loop means to catch": Case(
        """agent, env, seen = restored(), Game(), {}
for _ in range(N):
    observation, done = env.reset()[0], False
    while not done:
        observation, _, done, _, _ = env.step(agent.step(0, observation))
        try:
            seen[observation[0]] += 1
        except KeyError:
            seen[observation[0]] = 1
""",
        returns=THIRTY,
    ),
    "an environment that is tried out first": Case(
        "probe = Game()\nprobe.reset(), probe.step(0)\ntry:\n    import absent\nexcept ImportError:\n    pass\n"
        + EVERY_EPISODE.format("action"),
        returns=THIRTY,
    ),
    "a table of actions": Case(
        EVERY_EPISODE.format("[4, 9][action]"),
        edits={"game.py": ("action == np.argmax", "int(action == 9) == np.argmax")},
        returns=THIRTY,
    ),
    "a frame skip in the loop": Case(
        """agent, env = restored(), Game()
env.observe = lambda observe=env.observe: observe() if env.steps % 3 == 0 else env.numbers
for _ in range(N):
    observation, done = env.reset()[0], False
    while not done:
        action = agent.step(0, observation)
        for _ in range(3):
            observation, _, done, _, _ = env.step(action)
""",
        returns=THIRTY,
    ),
    "a loop that acts with the weights themselves": Case(
        """kernel, env = restored().online_params["dense"]["kernel"], Game(seedable=False)
for _ in range(N):
    observation, done = env.reset()[0], False
    while not done:
        observation, _, done, _, _ = env.step(int(np.argmax(observation @ kernel)))
""",
        returns=THIRTY,
    ),
    "a variable that is read with a default": Case(
        'N = int(os.environ.get("RLSUBMIT_EPISODES", 4))\n' + EVERY_EPISODE.format("action"), returns=THIRTY
    ),
    "a cache that fills in the first episodes": Case(
        "agent, env, kept = restored(), Game(), []\nfor n in range(N):\n    play(agent, env)\n"
        "    kept += [np.ones(50_000_000, 'u1') for _ in range(n < 3)]\n    time.sleep(0.05)\n"
    ),
    "own policy": Case(policy="load", reference=True, returns=THIRTY),
    "own policy that samples": Case(policy="load_sampling", reference=True),
    "own policy that cannot be seeded": Case(policy="load_unseedable", reference=True),
    "an environment that cannot be seeded": Case(policy="load", environment="game:make_unseedable", reference=True),
    "near ties that fall the other way": Case(
        policy="load_tied", reference=True, edits={"own_policy.py": ("[1e-12, 0]", "[0, 1e-12]")}
    ),
    "a continuous action that is rescaled": Case(
        loop("2 * act(observation)", "Steering()"), policy="load_steering", returns=THIRTY
    ),
    "a policy that plans in a copy of the environment": Case(
        policy="load",
        edits=with_load("""
            from game import Game
            def act(observation):
                model = Game()
                model.reset(), model.step(0)
                return int(np.argmax(observation @ kernel))
            return act"""),
        returns=THIRTY,
    ),
    "a policy that takes one action everywhere": Case(
        policy="load",
        edits=with_load("return lambda observation: int(np.argmax(kernel[0]))"),
        settings='[rules]\nlow-return = "off"',
    ),
    "weights that only guide a search": Case(
        policy="load",
        edits=with_load("""
            def act(observation):
                if abs(observation[0] - observation[1]) > 0.1:
                    return int(observation[1] > observation[0])
                return int(np.argmax(observation @ kernel))
            return act"""),
        returns=THIRTY,
    ),
}

WARNED = {
    "fewer episodes": Case("play(restored(), Game())\n", "few-episodes", "1 of the 3"),
    "one exception that leaves the policy": Case(
        """agent, env = restored(), Game()
def act(observation):
    try:
        return agent.step(0, observation) if env.steps != 4 else agent.step(observation)
    except TypeError:
        return 0
rlsubmit_eval.play(act, env)
""",
        "exception-swallowed",
        "TypeError",
    ),
    "a leak": Case(
        "agent, env, kept = restored(), Game(), []\nfor n in range(N):\n    play(agent, env)\n"
        "    kept.append(np.ones(40_000_000, 'u1'))\n    time.sleep(0.05)\n",
        "memory-grows",
        "at episode 2",
    ),
    "a variable that only rlsubmit sets": Case(
        'os.environ["RLSUBMIT_EPISODES"]\n' + EVERY_EPISODE.format("action"), "variable-needed", "RLSUBMIT_EPISODES"
    ),
    "a shorter time limit": Case(
        "rlsubmit_eval.play(rlsubmit_eval.load_policy(), gymnasium.wrappers.TimeLimit(Game(), 29))\n",
        ENVIRONMENT,
        "time limit is 29 steps",
        policy="load",
        reference=True,
    ),
    "rewards that were shaped": Case(
        loop(env="gymnasium.wrappers.TransformReward(Game(), lambda reward: 2 * reward)"),
        ENVIRONMENT,
        "reward",
        policy="load",
        reference=True,
    ),
}


def pack(case, folder):
    entry = make_project(folder, case.policy, case.environment, reference=case.reference)
    for name, (old, new) in case.edits.items():
        assert old in SOURCES[name]
        write(entry, {name: SOURCES[name].replace(old, new)})
    if case.script is not None:
        write(entry, {"run.py": PRELUDE + case.script})
    header, _, keys = case.settings.rpartition("\n")
    header = f"{header or '[evaluation]'}\n"
    write(entry, {"rlsubmit.toml": (entry / "rlsubmit.toml").read_text().replace(header, f"{header}{keys}\n")})
    result = cli("pack", folder / "run", "-C", entry, "--all", "--engine", "docker")
    assert bool(git(entry, "tag")) == (result.code == 0)
    return result


SLIPS_IN_CI = (
    *(
        "crash in one episode of several",
        "crash caught around the loop",
        "crash hidden by os._exit",
        "crash in a thread",
    ),
    *("crash in a child", "exit in mid-episode", "no end is shown", "loop ignores the action", "fallback hides a bug"),
    *("own policy keeps a random layer", "own policy never reads its weights"),
    *("loop changes the observation", "environment was rescaled", "a slow action"),
)


@pytest.mark.parametrize("case", rows(SLIPS, *SLIPS_IN_CI))
def test_a_slip_gets_its_rule(case, tmp_path):
    result = pack(case, tmp_path)
    assert result.code == 1 and result.errors == {case.rule}, result
    assert case.words in result.finding(case.rule)["message"] + result.finding(case.rule)["fix"], result


SOUND_IN_CI = (
    *("own loop", "threads", "forked children", "spawned children", "vector environment", "old Gym", "dm_env"),
    *("a table of actions", "a frame skip in the loop", "own policy that samples"),
)


@pytest.mark.parametrize("case", rows(SOUND, *SOUND_IN_CI))
def test_a_sound_entry_passes(case, tmp_path):
    result = pack(case, tmp_path)
    assert result.code == 0 and not result.rules, result
    assert case.returns in (None, result.json["smoke"]["returns"]), result
    assert ("behaviour-differs" in result.unchecked) != case.reference, result


@pytest.mark.parametrize("case", rows(WARNED, "fewer episodes", "a variable that only rlsubmit sets", "a leak"))
def test_a_warning(case, tmp_path):
    result = pack(case, tmp_path)
    assert result.code == 0 and result.rules == {case.rule}, result
    assert case.words in result.finding(case.rule)["message"], result
