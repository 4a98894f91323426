"""Record a small PyTorch training run on the CPU: `python record_pytorch.py LOGDIR`. Needs `torch`."""

import gzip
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader, Dataset

STEPS = 6
BATCH = 4
SECONDS_PER_IMAGE = 0.01


class SlowImages(Dataset):
    def __len__(self):
        return (STEPS + 2) * BATCH

    def __getitem__(self, index):
        time.sleep(SECONDS_PER_IMAGE)
        return torch.ones(3, 32, 32), index % 10


class Attention(nn.Module):
    def forward(self, images):
        tokens = images.flatten(2).transpose(1, 2).unsqueeze(1).contiguous()
        return nn.functional.scaled_dot_product_attention(tokens, tokens, tokens).flatten(1)


def train_step(images, labels):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


def save(profiler):
    """Given a name with `.gz`, PyTorch would store the path of a temporary file in the trace."""
    plain = Path(sys.argv[1], "vm.pt.trace.json")
    plain.parent.mkdir(exist_ok=True)
    profiler.export_chrome_trace(str(plain))
    plain.with_suffix(".json.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()


torch.set_num_threads(1)
model = nn.Sequential(nn.Conv2d(3, 16, 3, stride=2, padding=1), Attention(), nn.Linear(16 * 16 * 16, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with profile(
    activities=[ProfilerActivity.CPU],
    schedule=schedule(wait=1, warmup=1, active=STEPS, repeat=1),
    on_trace_ready=save,
    record_shapes=True,
    profile_memory=True,
    with_stack=True,
) as profiler:
    for images, labels in DataLoader(SlowImages(), batch_size=BATCH):
        train_step(images, labels)
        profiler.step()
