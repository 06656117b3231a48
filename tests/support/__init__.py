from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
TRAINERS = ROOT / "tests" / "trainers"
EXAMPLES = ROOT / "examples" / "cartpole"
