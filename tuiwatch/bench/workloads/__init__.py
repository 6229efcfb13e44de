"""DQN and PPO on a trading environment. Everything here imports torch."""
