"""Finds how much memory a model may use."""

import os
from pathlib import Path, PurePosixPath

import psutil
import torch

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_bytes(device: torch.device) -> int:
    """Give a GPU's memory, or the machine's as far as a container or a Slurm job may use it."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    limits = [psutil.virtual_memory().total, *_cgroup_limits(), _slurm_limit()]
    return int(min(limit for limit in limits if limit))


def _cgroup_limits() -> list[int]:
    """Read Linux's limits on this process's group and on each group above it."""
    if not OWN_GROUPS.exists():
        return []
    files = []
    for line in OWN_GROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:  # cgroup v2
                files.append(GROUPS / group / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(GROUPS / "memory" / group / "memory.limit_in_bytes")
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit != "max"]


def _slurm_limit() -> int:
    """Read the job's `--mem` or `--mem-per-cpu`, which some clusters enforce without cgroups."""
    node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (node or per_cpu * cpus) * 2**20
