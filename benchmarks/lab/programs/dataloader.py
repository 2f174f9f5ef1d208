"""PyTorch trains from a DataLoader with one worker and a slow disk. The fix has three workers."""

import time

import torch
from common import DECOY, FIXED, ITEMS, print_pace


class Files(torch.utils.data.Dataset):
    def __len__(self):
        return 4 * ITEMS

    def __getitem__(self, number):
        time.sleep(0.011)
        return torch.ones(64)


def train(model, batch):
    model(batch).sum().backward()
    time.sleep(0.002 if DECOY else 0.007)


def main():
    torch.set_num_threads(1)
    model, finished = torch.nn.Linear(64, 8), []
    for batch in torch.utils.data.DataLoader(Files(), batch_size=4, num_workers=3 if FIXED else 1):
        train(model, batch)
        finished.append(time.perf_counter())
    print_pace(finished)


if __name__ == "__main__":
    main()
