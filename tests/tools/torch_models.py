"""Compares what examples/transformer.c and examples/graph.c print with the same models in PyTorch.

Usage: torch_models.py EXAMPLES_BUILD_FOLDER DEVICE
"""

import math
import subprocess
import sys
from pathlib import Path

import torch
from torch.nn import functional


class Noise:
    """The numbers that examples/model.h draws, as doubles."""

    def __init__(self) -> None:
        self.state = 1

    def draw(self, low: float, high: float, *shape: int) -> torch.Tensor:
        states = []
        for _ in range(math.prod(shape)):
            self.state = (self.state * 1664525 + 1013904223) % 2**32
            states.append(self.state)
        return low + (high - low) * torch.tensor(states, dtype=torch.float64).view(shape) / 2**32


def transformer(noise: Noise) -> list[torch.Tensor]:
    tokens, vocabulary, heads, width = 12, 100, 4, 64

    def weights(rows: int, columns: int) -> torch.Tensor:
        return noise.draw(-0.25, 0.25, rows, columns)

    def normalized(x: torch.Tensor) -> torch.Tensor:
        return x * torch.rsqrt(x.square().mean(-1, True) + 1e-5) * noise.draw(0.5, 1.5, width)

    prompt = noise.draw(0, vocabulary, tokens).long()
    table = weights(vocabulary, width)
    x = functional.embedding(prompt, table)
    qkv = normalized(x) @ weights(width, 3 * width)
    q, k, v = qkv.view(tokens, 3, heads, -1).permute(1, 2, 0, 3)
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + mixed.transpose(0, 1).flatten(1) @ weights(width, width)
    x = x + functional.gelu(normalized(x) @ weights(width, 4 * width)) @ weights(4 * width, width)
    logits = normalized(x) @ table.T
    return [logits.argmax(-1).double(), logits.amax(-1)]


def graph(noise: Noise) -> list[torch.Tensor]:
    count, edges, features, rounds = 500, 4000, 8, 2
    sources, targets = noise.draw(0, count, 2, edges).long()
    strengths = noise.draw(0, 1, edges, 1)
    nodes = noise.draw(-1, 1, count, features)
    for _ in range(rounds):
        nodes = nodes @ noise.draw(-1, 1, features, features)
        nodes = nodes.exp().index_add(0, targets, (nodes[sources] * strengths).exp()).log()
    return [nodes.mean(0), nodes[::50, 0]]


def main() -> None:
    folder, device = sys.argv[1:]
    for model in (transformer, graph):
        command = [str(Path(folder, model.__name__)), device]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        for line, expected in zip(lines.splitlines(), model(Noise()), strict=True):
            print(line)
            numbers = [float(word) for word in line.rpartition(":")[2].split()]
            printed = torch.tensor(numbers, dtype=torch.float64)
            torch.testing.assert_close(printed, expected, rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    main()
