"""Gin files for a few dozen training steps of each Dopamine agent."""

# The agent's name for `create_agent`: its package, and its class.
AGENTS = {
    "dqn": ("dqn", "DQNAgent"),
    "rainbow": ("rainbow", "RainbowAgent"),
    "implicit_quantile": ("implicit_quantile", "ImplicitQuantileAgent"),
    "jax_dqn": ("dqn", "JaxDQNAgent"),
    "jax_rainbow": ("rainbow", "JaxRainbowAgent"),
    "jax_quantile": ("quantile", "JaxQuantileAgent"),
    "jax_implicit_quantile": ("implicit_quantile", "JaxImplicitQuantileAgent"),
    "full_rainbow": ("full_rainbow", "JaxFullRainbowAgent"),
    "sac": ("sac", "SACAgent"),
    "ppo": ("ppo", "PPOAgent"),
    "own": ("dqn", "JaxDQNAgent"),
}


def gin_file(version, agent, task):
    package, name = AGENTS[agent]
    jax = agent not in ("dqn", "rainbow", "implicit_quantile")
    old = "dopamine.tf" if version == "4.1.2" else "dopamine"
    runner = "ContinuousRunner" if task == "pendulum" else "Runner"
    domain = "atari" if version == "1.0.5" else "continuous_domains" if task == "pendulum" else "discrete_domains"
    lines = [
        f"import dopamine.{domain}.run_experiment",
        f"import {'dopamine.jax' if jax else old}.agents.{package}.{package}_agent",
    ]
    schedule = {"num_iterations": 2, "training_steps": 60, "evaluation_steps": 40, "max_steps_per_episode": 60}
    lines += [f"{runner}.{key} = {value}" for key, value in schedule.items()]
    if version != "1.0.5":
        lines.append(f"create_{'continuous_' * (task == 'pendulum')}agent.agent_name = '{agent}'")

    if jax and version == "4.1.2":
        lines += ["import dopamine.jax.replay_memory.replay_buffer", "ReplayBuffer.max_capacity = 1000"]
        lines += ["ReplayBuffer.batch_size = 8", "PrioritizedSamplingDistribution.max_capacity = 1000"]
    else:
        lines.append(f"import {old}.replay_memory.prioritized_replay_buffer")
        for kind in ("", "Prioritized"):
            buffer = f"{'OutOfGraph' if jax else 'Wrapped'}{kind}ReplayBuffer"
            lines += [f"{buffer}.replay_capacity = 1000", f"{buffer}.batch_size = 8"]

    # The parameters of these agents' base classes are bound on the base class.
    base = {"implicit_quantile": "RainbowAgent", "full_rainbow": "JaxDQNAgent"}.get(agent, name)
    if agent == "ppo":
        lines += ["PPOAgent.action_limits = None", "PPOAgent.update_period = 32", "PPOAgent.batch_size = 8"]
        lines += ["PPOAgent.num_epochs = 1", "ReplayBuffer.batch_size = 32"]
    else:
        lines.append(f"{base}.min_replay_history = 30")
    if package == "implicit_quantile":
        lines += [
            f"{name}.num_tau_samples = 4",
            f"{name}.num_tau_prime_samples = 4",
            f"{name}.num_quantile_samples = 4",
        ]
    return "\n".join(lines + _task(version, name, task, jax)) + "\n"


def _task(version, name, task, jax):
    if task == "pong":
        return [f"{'Runner' if version == '1.0.5' else 'create_atari_environment'}.game_name = 'Pong'"]
    if task == "catch":
        return ["import own", "Runner.create_environment_fn = @create_catch"]
    if task == "pendulum":
        own = ["import own", "ContinuousRunner.create_environment_fn = @create_pendulum"]
        stock = ["create_gym_environment.environment_name = 'Pendulum'", "create_gym_environment.version = 'v1'"]
        return [*(own if version == "4.1.2" else stock), f"{name}.hidden_units = 32"]
    network = "networks.ClassicControlDQNNetwork" if jax else "gym_lib.CartpoleDQNNetwork"
    return [
        "import dopamine.discrete_domains.gym_lib",
        *(["import dopamine.jax.networks"] if jax else []),
        "create_gym_environment.environment_name = 'CartPole'",
        "Runner.create_environment_fn = @gym_lib.create_gym_environment",
        f"{name}.observation_shape = %gym_lib.CARTPOLE_OBSERVATION_SHAPE",
        f"{name}.observation_dtype = %{'jax_networks' if jax else 'gym_lib'}.CARTPOLE_OBSERVATION_DTYPE",
        f"{name}.stack_size = 1",
        f"{name}.network = @{'gym_lib.cartpole_dqn_network' if version == '2.0.5' else network}",
    ]
