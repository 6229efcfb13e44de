"""Teach a small transformer to sort digits: a minute or so on a CPU, with nothing to download.

An ordinary training script, which knows nothing of what watches it.
"""

import argparse
import math
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

DIGITS = 20
LENGTH = 16


class Sorter(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.digit = nn.Embedding(DIGITS, width)
        self.position = nn.Parameter(torch.randn(LENGTH, width))
        layers = (
            nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.body = nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, DIGITS))

    def forward(self, digits):
        return self.body(self.digit(digits) + self.position)


def score(model, digits):
    """The loss on a batch, and the share of places that got the right digit."""
    logits, answer = model(digits), digits.sort().values
    loss = functional.cross_entropy(logits.flatten(0, 1), answer.flatten())
    return loss, (logits.argmax(-1) == answer).float().mean()


@torch.no_grad()
def evaluate(model, batches):
    model.eval()
    scores = [torch.stack(score(model, b)) for b in tqdm(batches, desc="Evaluating", leave=False)]
    model.train()
    return torch.stack(scores).mean(0).tolist()


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--width", type=int, default=64, help="a multiple of 4")
    parser.add_argument("--log-every", type=int, default=10)
    parser.add_argument("--eval-every", type=int, default=300)
    parser.add_argument("--eval-batches", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a checkpoint to write after each evaluation")
    parser.add_argument("--resume", action="store_true", help="go on from that checkpoint")
    args = parser.parse_args()
    if args.resume and not args.save:
        parser.error("--resume needs --save")
    return args


def save_checkpoint(path, step, parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    torch.save({"step": step, "parts": [part.state_dict() for part in parts]}, draft)
    draft.replace(path)


def load_checkpoint(path, parts):
    """Returns the step at which it was saved."""
    saved = torch.load(path)
    for part, state in zip(parts, saved["parts"], strict=True):
        part.load_state_dict(state)
    return saved["step"]


def main():
    args = parse_args()
    torch.manual_seed(args.seed)
    # A model this small gains little from more threads, and stalls when they must share a core.
    torch.set_num_threads(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    held_out = torch.randint(DIGITS, (args.eval_batches, 192, LENGTH), device=device)
    model = Sorter(args.width).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
    warmup = max(args.steps // 20, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min((i + 1) / warmup, (1 + math.cos(math.pi * i / args.steps)) / 2)
    )
    print(f"Training {sum(p.numel() for p in model.parameters()):,} parameters on {device}")
    parts = model, optimizer, schedule
    done = load_checkpoint(args.save, parts) if args.resume else 0

    for step in range(done + 1, args.steps + 1):
        loss, acc = score(model, torch.randint(DIGITS, (args.batch_size, LENGTH), device=device))
        optimizer.zero_grad()
        loss.backward()
        grad_norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        lr = schedule.get_last_lr()[0]
        optimizer.step()
        schedule.step()

        if step % args.log_every == 0 or step == args.steps:
            print(
                f"step {step}/{args.steps} | loss {loss.item():.4f} | acc {acc.item():.3f}"
                f" | lr {lr:.2e} | grad_norm {grad_norm.item():.3f}"
            )
        if step % args.eval_every == 0 or step == args.steps:
            val_loss, val_acc = evaluate(model, held_out)
            print(f"step {step}/{args.steps} | val_loss {val_loss:.4f} | val_acc {val_acc:.3f}")
            if args.save:
                save_checkpoint(args.save, step, parts)


if __name__ == "__main__":
    main()
