"""Proximal policy optimisation, with a clipped objective and generalised advantage estimates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tuiwatch.bench.workloads.agent import Agent, Settings, means, network
from tuiwatch.bench.workloads.market import ACTIONS, EPISODE_BARS, Episodes, Market

EPISODES = 64
PASSES = 4
CLIP = 0.2
LAMBDA = 0.5
"""Low, since an action's effect is mostly on the very next bar."""
ENTROPY_BONUS = 0.01


class Ppo(Agent):
    name = "PPO"

    def __init__(self, market: Market, settings: Settings) -> None:
        super().__init__(market, settings)
        self.policy, self._critic = network(settings.width, ACTIONS), network(settings.width, 1)
        self.model = nn.ModuleList([self.policy, self._critic]).to(self.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=settings.lr)
        self._rollout: list[Tensor] = []

    def train_epoch(self) -> dict[str, float]:
        self._rollout = self._play()
        updates = [
            self.update(batch, self._losses)
            for _ in range(PASSES)
            for batch in torch.randperm(EPISODES * EPISODE_BARS, device=self.device).split(  # type: ignore[no-untyped-call]
                self.settings.batch_size
            )
        ]
        return means(("loss", "policy_loss", "value_loss"), updates)

    @torch.no_grad()
    def _play(self) -> list[Tensor]:
        episodes, steps = Episodes(self.market.training, EPISODES), []
        for _ in range(EPISODE_BARS):
            state = episodes.observe()
            chances = self.policy(state).log_softmax(1)
            # The Gumbel trick: unlike multinomial(), it lets a diverged policy be reported.
            actions = (chances - torch.empty_like(chances).exponential_().log()).argmax(1)
            steps.append(
                (state, actions, chances.gather(1, actions[:, None])[:, 0], episodes.step(actions))
            )
        states, actions, chances, rewards = map(torch.stack, zip(*steps, strict=True))
        values = self._critic(torch.cat([states, episodes.observe()[None]]))[..., 0]
        advantages = estimate_advantages(rewards, values, self.settings.gamma, LAMBDA)
        scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        return [
            part.flatten(0, 1)
            for part in (states, actions, chances, scaled, advantages + values[:-1])
        ]

    def _losses(self, rows: Tensor) -> Tensor:
        states, actions, old_chances, advantages, returns = (part[rows] for part in self._rollout)
        chances = self.policy(states).log_softmax(1)
        ratio = (chances.gather(1, actions[:, None])[:, 0] - old_chances).exp()
        policy = -torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
        value = functional.mse_loss(self._critic(states)[:, 0], returns)
        entropy = -(chances.exp() * chances).sum(1).mean()
        return torch.stack([policy + value / 2 - ENTROPY_BONUS * entropy, policy, value])


def estimate_advantages(rewards: Tensor, values: Tensor, gamma: float, lambda_: float) -> Tensor:
    """`values` has one more step than `rewards`: that of the state after the last."""
    advantages = rewards + gamma * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += gamma * lambda_ * advantages[step + 1]
    return advantages
