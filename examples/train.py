"""A small PyTorch training loop, on a GPU if there is one."""

import torch
from torch import nn


def train_step(model, optimizer, images, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()  # waits for the GPU in every step


def network():
    return nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10))


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = network().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    data = torch.utils.data.TensorDataset(torch.randn(5120, 3, 32, 32), torch.randint(10, (5120,)))
    for images, labels in torch.utils.data.DataLoader(data, batch_size=128):
        loss = train_step(model, optimizer, images.to(device), labels.to(device))
    print(f"Last loss: {loss:.3f}")


if __name__ == "__main__":
    main()
