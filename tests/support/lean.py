from tests.support.commands import run

_FRAMEWORKS = ("tensorflow", "jax", "torch", "dopamine", "stable_baselines3", "gin")


def assert_is_lean(result):
    assert set(result.json["export"]) >= {"bytes", "sha256", "observations", "near_ties", "largest_error", "cached"}
    assert result.json["export"]["observations"] >= 1000 and result.json["smoke"]["restored"]
    script = f"import importlib.util; print(any(map(importlib.util.find_spec, {_FRAMEWORKS})))"
    assert (
        run("docker", "run", "--rm", "--network=none", result.json["image"]["name"], "python", "-c", script) == "False"
    )
