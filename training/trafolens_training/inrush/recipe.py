"""The inrush recipe: PPO on the simulator."""

from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from trafolens.inrush.circuit import circuit_of
from trafolens.inrush.kind import KIND, InrushParams
from trafolens.inrush.predictor import action_angle_deg
from trafolens.inrush.simulator import phase_peaks_pu
from trafolens.registry.gate import Comparison
from trafolens_training.export import export_onnx
from trafolens_training.inrush.environment import ClosingEnvironment, random_flux_pu
from trafolens_training.run import Progress, Run, Trained

_TEST_CASES = 1000


def train(run: Run[InrushParams]) -> Trained:
    """Train a policy for one unit, and score it on fresh fluxes."""
    circuit, steps = circuit_of(run.params.transformer), run.params.steps
    environments = DummyVecEnv([lambda: ClosingEnvironment(circuit)] * 32)
    agent = PPO("MlpPolicy", environments, 1e-3, 32, 256, 4, seed=run.params.seed, device="cpu")
    while agent.num_timesteps < steps:
        run.progress(0.9 * agent.num_timesteps / steps, "training")
        agent.learn(1024, reset_num_timesteps=False)
    # A whole policy does not export; its actor does.
    actor = torch.nn.Sequential(
        agent.policy.mlp_extractor.policy_net, agent.policy.action_net, torch.nn.Hardtanh()
    )

    rng = np.random.default_rng([run.params.seed, 1])
    fluxes_pu = np.array([random_flux_pu(rng) for _ in range(_TEST_CASES)])

    def mean_peak_pu(angles_deg: np.typing.ArrayLike) -> float:
        return float(phase_peaks_pu(circuit, fluxes_pu, angles_deg, cycles=1.2).max(1).mean())

    policy_pu = mean_peak_pu(action_angle_deg(actor(torch.from_numpy(fluxes_pu)).detach().numpy()))
    random_pu = mean_peak_pu(rng.uniform(0, 360, _TEST_CASES))
    comparison = None
    if run.active and (active := KIND.load(run.active)).circuit == circuit:
        active_pu = mean_peak_pu(active.policy_angles_deg(fluxes_pu))
        comparison = Comparison("The mean peak [pu]", policy_pu, active_pu, False, _TEST_CASES, _TEST_CASES)
    return Trained(
        files={
            "model.onnx": export_onnx(actor, {"flux_pu": torch.from_numpy(fluxes_pu)}, ["action"]),
            "circuit.json": circuit.model_dump_json().encode(),
        },
        metrics={"mean_peak_pu": policy_pu, "random_closing_mean_peak_pu": random_pu},
        data_credit="The project's own simulator.",
        failed_checks=[] if policy_pu < 0.7 * random_pu else ["It is hardly better than closing at random."],
        comparison=comparison,
    )


def train_bundled(_data_dir: Path, progress: Progress) -> Trained:
    """Train the bundled policy for the reference unit."""
    return train(Run(InrushParams(transformer="reference"), None, None, progress))
