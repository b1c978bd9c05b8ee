"""Tune a small residual net on scikit-learn's digits, and remove half of its channels."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import modelsel_torch


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU())
        self.second = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width))

    def forward(self, images):
        return torch.relu(images + self.second(self.first(images)))


def report(label, module, rows):
    with torch.no_grad():
        accuracy = (module.eval()(rows[0]).argmax(1) == rows[1]).float().mean()
    print(
        f"{label}: test accuracy {accuracy:.3f} with {sum(each.numel() for each in module.parameters())} weights"
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    X, y = load_digits(return_X_y=True)
    images, labels = torch.tensor(X / 16, dtype=torch.float32).view(-1, 1, 8, 8), torch.tensor(y)
    train, validation, test = ((images[rows], labels[rows]) for rows in torch.randperm(len(y)).chunk(3))
    stem = nn.Sequential(nn.Conv2d(1, 16, 3, stride=2, padding=1), nn.ReLU())
    net = nn.Sequential(stem, Block(16), nn.Flatten(), nn.Linear(16 * 4 * 4, 10))

    tuned = modelsel_torch.tune(net, train, validation, progress=True)
    print(tuned.result.summary())
    report("tuned", tuned.module, test)

    pruned = modelsel_torch.prune(tuned.module, train, validation, remove=0.5, progress=True)
    for name, kept in pruned.kept.items():
        print(f"  {name} keeps {kept.sum()} of {len(kept)} channels")
    report("pruned", pruned.module, test)
