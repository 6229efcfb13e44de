import pytest

from tuiwatch.devices.host import HostSampler

MIB = 2**20
VERSION_2 = {
    "proc/self/cgroup": "0::/job/step",
    "sys/fs/cgroup/job/memory.max": 512 * MIB,
    "sys/fs/cgroup/job/memory.current": 300 * MIB,
    "sys/fs/cgroup/job/memory.stat": f"inactive_file {100 * MIB}",
    "sys/fs/cgroup/job/cpu.max": "50000 100000",
    "sys/fs/cgroup/job/step/memory.max": "max",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 512 * MIB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 300 * MIB,
    "sys/fs/cgroup/memory/memory.stat": f"total_inactive_file {100 * MIB}",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": 50000,
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1])
def test_a_container_is_measured_by_its_own_limits(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    sampler = HostSampler(tmp_path)
    sample = sampler.sample()
    assert (sample.memory_used_bytes, sample.memory_total_bytes) == (200 * MIB, 512 * MIB)
    assert (sampler.cpu_limit[1], sample.cpu_percent) == (0.5, None)


def test_rates_are_unknown_until_there_are_two_samples():
    sampler = HostSampler()
    first, second = sampler.sample(), sampler.sample()
    assert (first.network_rx_bytes_per_s, second.network_rx_bytes_per_s >= 0) == (None, True)
    assert 0 < second.disk_used_bytes <= second.disk_total_bytes
