"""More programs for the runner in cases.py: python more_cases.py NAME [--fixed]."""

import json
import os
import subprocess
import sys
import threading
import time

import torch
import torch.utils.checkpoint
import torchvision
from cases import CASES, GiB, MiB, buffer, case, checkpoint, limit, run
from torch import nn
from train import build


def mlp(width: int = 2048) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)).cuda()


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, x: torch.Tensor) -> torch.Tensor:
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


@case
def pending_free(fixed: bool) -> None:
    side = torch.cuda.Stream()
    for _ in range(12):
        x = buffer(512 * MiB).zero_()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(100_000_000)
        if fixed:
            torch.cuda.current_stream().wait_stream(side)
        else:
            x.record_stream(side)
        del x
    checkpoint("end")


@case
def other_process(fixed: bool) -> None:
    hog = "import sys, torch; x = torch.empty(int(sys.argv[1]), dtype=torch.uint8, device='cuda'); print(flush=True); input()"
    size = GiB if fixed else torch.cuda.mem_get_info()[0] - 4 * GiB
    environment = {k: v for k, v in os.environ.items() if "INJECTION64" not in k}
    with subprocess.Popen([sys.executable, "-c", hog, str(size)], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout
        other.stdout.readline()
        try:
            buffer(16 * GiB)
        finally:
            other.communicate(b"\n")


@case
def full_card(fixed: bool) -> None:
    kept = []
    for _ in range(2 if fixed else 100):
        kept.append(buffer(10 * GiB))


@case
def leak_until_failure(fixed: bool) -> None:
    limit(2 * GiB)
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    metrics = []
    for _ in range(40):
        train_step(model, optimizer, torch.randn(8192, 2048, device="cuda"))
        metric = model(torch.randn(8192, 2048, device="cuda")).mean()
        metrics.append(metric.item() if fixed else metric)


@case
def validation_leak(fixed: bool) -> None:
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    for _ in range(5):
        train_step(model, optimizer, torch.randn(4096, 2048, device="cuda"))
    total = 0
    with torch.set_grad_enabled(not fixed):
        for _ in range(15):
            total = total + model(torch.randn(4096, 2048, device="cuda")).mean()
    checkpoint("end")


@case
def kept_outputs(fixed: bool) -> None:
    model = torchvision.models.resnet18().cuda().eval()
    outputs = []
    for _ in range(15):
        with torch.set_grad_enabled(not fixed):
            output = model(torch.randn(8, 3, 224, 224, device="cuda"))
        outputs.append(output.cpu() if fixed else output)
    checkpoint("end")


@case
def slow_leak(fixed: bool) -> None:
    limit(3 * GiB)
    model = mlp(256)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    history = []
    for _ in range(4000):
        x = torch.randn(1024, 256, device="cuda")
        train_step(model, optimizer, x)
        history.append(None if fixed else x)


@case
def inference(fixed: bool) -> None:
    model, batch, _ = build("unet", 16)
    model.cuda().eval()
    for _ in range(12):
        with torch.no_grad(), torch.autocast("cuda"):
            model(batch.cuda()).argmax(1).cpu()
    checkpoint("end")


@case
def worker_thread(fixed: bool) -> None:
    model = torchvision.models.resnet18().cuda()
    outputs = []
    worker = threading.Thread(target=lambda: outputs.append(model(torch.randn(8, 3, 224, 224, device="cuda"))))
    worker.start()
    worker.join()
    checkpoint("end")


@case
def checkpointed(fixed: bool) -> None:
    model = nn.Sequential(*[nn.Sequential(nn.Linear(1024, 1024), nn.GELU()) for _ in range(8)]).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(4):
        optimizer.zero_grad()
        x = torch.randn(8192, 1024, device="cuda")
        torch.utils.checkpoint.checkpoint_sequential(model, 4, x, use_reentrant=False).mean().backward()
        optimizer.step()
    checkpoint("end")


@case
def compiled(fixed: bool) -> None:
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.GELU(), nn.Conv2d(32, 8, 3)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    fast = torch.compile(model)
    for _ in range(5):
        train_step(fast, optimizer, torch.randn(32, 3, 128, 128, device="cuda"))
    checkpoint("end")


@case
def cuda_graph(fixed: bool) -> None:
    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    x = torch.randn(8, 3, 64, 64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            train_step(model, optimizer, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = train_step(model, optimizer, x)
        time.sleep(0.6)  # long enough for a profiler's own threads to wake during the capture
    for _ in range(300):
        graph.replay()
    assert loss.isfinite()
    checkpoint("end")


@case
def lstm(fixed: bool) -> None:
    model = nn.LSTM(256, 512, 2).cuda()
    for _ in range(3):
        model(torch.randn(100, 48, 256, device="cuda"))[0].mean().backward()
    checkpoint("end")


@case
def deterministic(fixed: bool) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    model, batch, _ = build("unet", 4)
    optimizer = torch.optim.AdamW(model.cuda().parameters())
    print([train_step(model, optimizer, batch.cuda()).item().hex() for _ in range(20)])


@case
def two_ranks(fixed: bool) -> None:
    """For torchrun. Gloo lets two ranks share one card; the second has the larger batch."""
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(torchvision.models.resnet18().cuda())
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    for _ in range(4):
        batch = 16 * (1 + 2 * torch.distributed.get_rank())
        train_step(model, optimizer, torch.randn(batch, 3, 224, 224, device="cuda"))
    checkpoint("end")
    torch.distributed.destroy_process_group()


@case
def long_run(fixed: bool) -> None:
    """Trains for $SECONDS_TO_RUN seconds, and prints its resident host memory along the way."""
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    x = torch.randn(4, 3, 96, 96, device="cuda")
    resident = []
    for _ in range(10):
        end = time.monotonic() + float(os.environ.get("SECONDS_TO_RUN", 300)) / 10
        while time.monotonic() < end:
            train_step(model, optimizer, x)
        with open("/proc/self/statm") as statm:
            resident.append(int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    print(json.dumps({"resident": resident}))


@case
def loss_in_closure(fixed: bool) -> None:
    """The loss is computed inside the optimizer's step, as under Lightning."""
    model = nn.Linear(256, 32768).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    x, labels = torch.randn(4096, 256, device="cuda"), torch.randint(32768, (4096,), device="cuda")

    def evaluate() -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        checkpoint("loss")
        loss.backward()
        return loss

    for _ in range(5):
        optimizer.step(evaluate)
    checkpoint("end")


def train_sharded(model: nn.Module) -> None:
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(5):
        train_step(model, optimizer, torch.randn(4096, 2048, device="cuda"))
    checkpoint("end")
    torch.distributed.destroy_process_group()


def layers_to_shard() -> nn.Sequential:
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    return nn.Sequential(*[nn.Linear(2048, 2048, bias=False) for _ in range(6)]).cuda()


@case
def fsdp1(fixed: bool) -> None:
    from torch.distributed.fsdp import FullyShardedDataParallel, wrap

    train_sharded(FullyShardedDataParallel(layers_to_shard(), auto_wrap_policy=wrap.ModuleWrapPolicy([nn.Linear])))


@case
def fsdp2(fixed: bool) -> None:
    from torch.distributed.fsdp import fully_shard

    model = layers_to_shard()
    for module in [*model, model]:
        fully_shard(module)
    train_sharded(model)


@case
def step_in_backward(fixed: bool) -> None:
    """Each weight has its own optimizer, which steps as soon as the gradient is ready."""
    model = nn.Sequential(*[nn.Linear(2048, 2048, bias=False) for _ in range(6)]).cuda()
    optimizers = {weight: torch.optim.Adam([weight], foreach=False) for weight in model.parameters()}

    def step(weight: nn.Parameter) -> None:
        optimizers[weight].step()
        optimizers[weight].zero_grad()

    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(step)
    for _ in range(5):
        model(torch.randn(4096, 2048, device="cuda")).square().mean().backward()
    checkpoint("end")


@case
def model_too_big(fixed: bool) -> None:
    limit(2 * GiB)
    layers = [nn.Linear(width, 768) for _ in range(20 if fixed else 300) for width in (768, 2048)]
    nn.Sequential(*layers).cuda()


@case
def compiled_too_big(fixed: bool) -> None:
    limit(2 * GiB)
    model = nn.Sequential(*[layer for _ in range(24) for layer in (nn.Linear(1024, 1024), nn.ReLU())]).cuda()
    torch.compile(model)(torch.randn(1024 if fixed else 32768, 1024, device="cuda")).sum().backward()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in CASES:
        sys.exit(f"{__doc__}\nCases: {', '.join(CASES)}")
    print(json.dumps(run(sys.argv[1], "--fixed" in sys.argv)))
