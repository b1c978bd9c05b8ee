"""Small PyTorch modules of many shapes, for images of 8 by 8."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy, relu


def digits(sizes=(300, 300, 600)):
    X, y = load_digits(return_X_y=True)
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))[: sum(sizes)]
    X, y = torch.tensor(X / 16, dtype=torch.float32).view(-1, 1, 8, 8)[order], torch.tensor(y)[order]
    return list(zip(X.split(sizes), y.split(sizes), strict=True))


def dense(width=32):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))


def normed():
    layers = nn.Linear(64, 24), nn.BatchNorm1d(24), nn.ReLU(inplace=True), nn.Dropout(0.2), nn.Linear(24, 10)
    return nn.Sequential(nn.Flatten(), *layers)


def convolutional():
    features = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 12, 3), nn.ReLU()
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(48, 20), nn.ReLU(), nn.Linear(20, 10))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 10, 3, stride=2, padding=1)
        self.first, self.first_norm = nn.Conv2d(10, 7, 3, padding=1, bias=False), nn.BatchNorm2d(7)
        self.second, self.second_norm = nn.Conv2d(7, 10, 3, padding=1, bias=False), nn.BatchNorm2d(10)
        self.head = nn.Linear(160, 10)

    def forward(self, images):
        stream = relu(self.stem(images))
        branch = self.second_norm(self.second(relu(self.first_norm(self.first(stream)))))
        branch += stream
        return self.head(relu(branch).flatten(1))


class Concatenated(nn.Module):
    """With a depthwise and a transposed convolution, and an activation that has weights."""

    def __init__(self):
        super().__init__()
        self.left, self.right = (
            nn.Conv2d(1, 5, 3, stride=2),
            nn.Conv2d(5, 4, 3, padding=1, padding_mode="reflect"),
        )
        self.depthwise, self.up = nn.Conv2d(9, 9, 2, groups=9), nn.ConvTranspose2d(9, 6, 2, stride=2)
        self.bend, self.head = nn.PReLU(6), nn.Linear(96, 10)

    def forward(self, images):
        left = self.left(images).tanh()
        joined = torch.cat([left, self.right(left).tanh()], dim=1)
        return self.head(self.bend(self.up(self.depthwise(joined))).reshape(len(images), -1))


class Transformer(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        self.embed, self.head, self.batch_first = nn.Linear(16, 16), nn.Linear(64, 10), batch_first
        self.block = nn.TransformerEncoderLayer(16, 2, 30, batch_first=batch_first)

    def forward(self, images):
        tokens = self.embed(images.view(-1, 4, 16))
        mixed = self.block(tokens) if self.batch_first else self.block(tokens.transpose(0, 1)).transpose(0, 1)
        return self.head(mixed.flatten(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.hidden, self.head = (
            nn.LSTM(16, 12, batch_first=True),
            nn.Linear(12, 14),
            nn.Linear(14, 10),
        )

    def forward(self, images):
        return self.head(relu(self.hidden(self.lstm(images.view(-1, 4, 16))[0][:, -1])))


def trained(make, rows, steps=100):
    torch.manual_seed(0)
    module = make()
    optimizer = torch.optim.Adam(module.parameters(), 0.01, weight_decay=1e-4)
    for _ in range(steps):
        optimizer.zero_grad()
        cross_entropy(module(rows[0]), rows[1]).backward()
        optimizer.step()
    return module.eval()


@torch.no_grad()
def loss_of(module, rows):
    return float(cross_entropy(module.eval()(rows[0]), rows[1]))


@torch.no_grad()
def accuracy_of(module, rows):
    return float((module.eval()(rows[0]).argmax(1) == rows[1]).float().mean())


def size_of(module):
    return sum(each.numel() for each in module.parameters())


def are_equal(one, other):
    ours, theirs = one.state_dict(), other.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
