"""Each game of kaggle-environments: a sound bot passes, and one that crashes or moves illegally fails."""

import pytest

from tests.support.commands import cli, write

pytestmark = [pytest.mark.slow, pytest.mark.container, pytest.mark.matrix]

# The game's own agents, where a legal move is hard to find. They need the game's packages in the seat too.
DRAWING = "__import__('kaggle_environments.envs.cabt.cabt', fromlist='*').agents['random'](observation)"
ASSOCIATING = (
    "{'clue': 'zebra', 'number': 1} if observation.current_turn % 2 == 0 else observation.revealed.index(False)"
)
HOWLING = "__import__('kaggle_environments.envs.werewolf.werewolf', fromlist='*').agents['random'](observation)"
# A legal action, and an illegal one.
GAMES = {
    "cabt": (DRAWING, "[999]"),
    "connectx": ("observation.board.index(0) % 7", "7"),
    "crawl": ("{}", "{'0-0': 5}"),
    "halite": ("{}", "{'0-1': 'FLY'}"),
    "hungry_geese": ("'NORTH'", "'UP'"),
    "kaggriculture": ("{'farmer': ['PASS'], 'hands': [], 'market': []}", "'PASS'"),
    "kaggriculture_beginner": ("{'farmer': ['PASS'], 'market': []}", "'PASS'"),
    "kargo": ("{}", "'drive'"),
    "kore_fleets": ("{}", "{'0-1': 5}"),
    "lux_ai_2021": ("[]", "'north'"),
    "lux_ai_s2": (
        "{'faction': 'AlphaStrike', 'bid': 0} if observation.step == 0 else {}",
        "{'faction': 'None', 'bid': 'x'}",
    ),
    "lux_ai_s3": ("{'action': [[0, 0, 0]] * 16}", "{'action': 'nonsense'}"),
    "mab": ("0", "-1"),
    "orbit_wars": ("[]", "'north'"),
    "planet_wars": ("[]", "[[99, 99, 99]]"),
    "pyxis": ("{}", "{'investments': 'all'}"),
    "reinforce_tactics": ("[{'type': 'end_turn'}]", "'end_turn'"),
    "rps": ("0", "3"),
    "werewolf": (HOWLING, "'howl'"),
    "word_art": ("'* *'", "5"),
    "word_association": (ASSOCIATING, "[]"),
}
OPEN_SPIEL = """
    amazons ant_foraging_arena backgammon bargaining breakthrough bridge_arena capture_the_flag checkers chess clobber
    coin_game coin_game_arena connect_four dark_hex dots_and_boxes gin_rummy go go_fish goofspiel hanabi hanabi_arena
    havannah hearts hex hive lines_of_action mancala markov_soccer matching_pennies_3p negotiation nine_mens_morris
    oshi_zumo othello python_ant_foraging python_repeated_pokerkit quoridor repeated_game repeated_poker shogi snake
    tic_tac_toe ultimate_tic_tac_toe universal_poker y
"""
LEGAL = "{'submission': observation.legalActions[0] if observation.get('legalActions') else -1}"
GAMES |= {f"open_spiel_{name}": (LEGAL, "{'submission': 99999}") for name in OPEN_SPIEL.split()}


def smoke(folder, game, action):
    write(folder, {"main.py": f"def agent(observation, configuration):\n    return {action}\n"})
    options = ["--configuration", "includeLegalActions=true"] if game.startswith("open_spiel") else []
    return cli("smoke", "main.py", "--environment", game, "--episodes", 1, "--max-steps", 12, *options)


@pytest.mark.parametrize("game", GAMES)
def test_a_sound_a_crashing_and_an_illegal_bot(tmp_path, game):
    legal, illegal = GAMES[game]
    sound = smoke(tmp_path, game, legal)
    assert sound.code == 0 and not sound.rules, sound
    crashing = smoke(tmp_path, game, "{}['no_such_counter']")
    assert crashing.errors == {"agent-crashed"} and "no_such_counter" in crashing.out, crashing
    wrong = smoke(tmp_path, game, illegal)
    assert wrong.errors == {"invalid-action"}, wrong


def test_a_game_that_cannot_run_offline_is_nobodys_fault(tmp_path):
    result = smoke(tmp_path, "football", "[0]")
    assert result.code == 3 and not result.rules and "gfootball" in result.out
