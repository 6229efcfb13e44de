"""Writes sysfs trees of AMD GPUs. The README beside this file describes them."""

import os
import shutil

GIB = 2**30
_THERMOMETERS = {1: ("edge", 45, 100), 2: ("junction", 55, 110), 3: ("mem", 50, 105)}
_MI200 = {"vram": 64 * GIB, "thermometers": (1, 2, 3), "has_uuid": True}
FAMILIES = {
    "mi210": _MI200
    | {"chip": 0x740F, "name": "AMD Instinct MI210", "hwmon": {"power1_average": 42_000_000}},
    "mi250-second-die": _MI200
    | {
        "chip": 0x740C,
        "name": "AMD Instinct MI250X",
        "hwmon": {"power1_average": 0, "power1_cap": 0},
    },
    "mi300": {
        "chip": 0x74A1,
        "name": "AMD Instinct MI300X",
        "vram": 192 * GIB,
        "thermometers": (2, 3),
        "has_uuid": True,
        "hwmon": {"power1_input": 140_000_000},
    },
    "radeon": {
        "chip": 0x744C,
        "name": "",
        "vram": 24 * GIB,
        "thermometers": (1, 2, 3),
        "hwmon": {"power1_average": 20_000_000, "pwm1": 102, "fan1_input": 1200},
    },
    "apu": {
        "chip": 0x15BF,
        "name": "",
        "vram": GIB // 2,
        "thermometers": (1,),
        "hwmon": {"power1_average": 9_000_000, "power1_input": 11_000_000},
    },
}


def write(folder, files):
    """Each file changes at once, as in sysfs."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            path.rmdir()
        draft = path.with_name(f".{path.name}")
        draft.write_text(f"{content}\n")
        draft.replace(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def refuse(*paths):
    for path in paths:
        path.unlink()
        path.mkdir()


def _properties(**facts):
    return "\n".join(f"{name} {value}" for name, value in facts.items())


class AmdTree:
    def __init__(self, root):
        self.root, self.sys = root, root / "sys"
        self.kfd = self.sys / "class/kfd/kfd"
        self.cards = []
        self._node_count = self._minor_count = 0
        (self.kfd / "proc").mkdir(parents=True)
        write(self.sys, {"module/amdgpu/initstate": "live"})
        write(root, {"dev/kfd": ""})
        self.add_node(0, cpu_cores_count=16, simd_count=0, location_id=0, domain=0)

    def add(self, family, bus, partitions=1):
        self.cards.append(Card(self, FAMILIES[family], bus, partitions))
        return self.cards[-1]

    def add_nvidia_card(self):
        write(self.sys / "bus/pci/devices/0000:01:00.0", {"vendor": "0x10de", "class": "0x030000"})

    def add_node(self, gpu_id, **facts):
        folder = self.kfd / f"topology/nodes/{self._node_count}"
        self._node_count += 1
        write(
            folder, {"gpu_id": gpu_id, "name": "ip discovery", "properties": _properties(**facts)}
        )
        (folder / "io_links").mkdir()
        if gpu_id:  # rocm-smi does not start without each GPU's link to a CPU.
            ends = {"node_from": folder.name, "node_to": 0}
            to_cpu = _properties(
                type=2, **ends, weight=20, min_bandwidth=0, max_bandwidth=0, flags=1
            )
            write(folder, {"io_links/0/properties": to_cpu})
        return folder

    def add_drm_nodes(self, device):
        """Returns the card's folder in `class/drm`, and the minor number of its render node."""
        number, minor = self._minor_count + 1, self._minor_count + 128
        self._minor_count += 1
        for name in f"card{number}", f"renderD{minor}":
            link(device / "drm" / name / "device", device)
            link(self.sys / "class/drm" / name, device / "drm" / name)
        write(self.root, {f"dev/dri/renderD{minor}": ""})
        return self.sys / f"class/drm/card{number}", minor

    def inside(self, *command):
        """The command, with this tree as its /sys and that of all that it starts."""
        mount = 'mount --bind "$0" /sys && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", mount, str(self.sys), *map(str, command)]


class Card:
    """An idle GPU."""

    def __init__(self, tree, family, bus, partitions):
        self._tree = tree
        self.address = f"0000:{bus:02x}:00.0"
        self.device = tree.sys / "devices/pci0000:00" / self.address
        self.hwmon = self.device / f"hwmon/hwmon{len(tree.cards) + 2}"
        unique_id = 0x0A5EED0000000000 + bus if family.get("has_uuid") else 0
        self.uuid = f"GPU-{unique_id:016x}"
        self._write_device(family, unique_id)
        self._write_hwmon(family)
        self.drm, minor = tree.add_drm_nodes(self.device)
        connector = self.drm.resolve() / f"{self.drm.name}-DP-1"
        write(connector, {"enabled": "disabled"})
        link(connector / "device", self.drm.resolve())
        link(self.drm.with_name(connector.name), connector)
        self.minors = [minor]
        for _ in range(1, partitions):
            platform = tree.sys / f"devices/platform/amdgpu_xcp_{self.minors[-1]}"
            write(platform, {"uevent": f"MODALIAS=platform:{platform.name}"})
            self.minors.append(tree.add_drm_nodes(platform)[1])
        if "power1_average" not in family["hwmon"]:
            self.set(current_compute_partition="SPX" if partitions == 1 else "CPX")
        self.gpu_ids = [1000 + 8 * bus + part for part in range(partitions)]
        self.nodes = [
            tree.add_node(
                self.gpu_ids[part],
                cpu_cores_count=0,
                simd_count=416,
                array_count=8,
                simd_arrays_per_engine=1,
                cu_per_simd_array=13,
                simd_per_cu=4,
                gfx_target_version=90010,
                vendor_id=0x1002,
                device_id=family["chip"],
                location_id=bus * 256 + part,
                domain=0,
                drm_render_minor=self.minors[part],
                hive_id=0,
                unique_id=unique_id,
            )
            for part in range(partitions)
        ]
        for node in self.nodes:
            size = _properties(heap_type=1, size_in_bytes=family["vram"] // partitions)
            write(node, {"mem_banks/0/properties": size})

    def set(self, **files):
        write(self.device, files)

    def set_sensors(self, **files):
        write(self.hwmon, files)

    def add_process(self, pid, vram=GIB, *, partition=0, has_queue=True):
        """Like a real one, it gets a `vram_` file for every GPU."""
        folder, own = self._tree.kfd / f"proc/{pid}", self.gpu_ids[partition]
        for gpu_id in (each for card in self._tree.cards for each in card.gpu_ids):
            if not (folder / f"vram_{gpu_id}").exists():
                files = f"vram_{gpu_id}", f"sdma_{gpu_id}", f"stats_{gpu_id}/cu_occupancy"
                write(folder, dict.fromkeys(files, 0))
        write(folder, {"pasid": 32768, f"vram_{own}": vram})
        if has_queue:
            write(folder, {f"queues/{own}/gpuid": own})

    def show_desktop(self):
        write(self.drm.with_name(f"{self.drm.name}-DP-1"), {"enabled": "enabled"})

    def sleep(self):
        """Its sensors become pipes, so that whoever reads one hangs."""
        write(self.device, {"power/runtime_status": "suspended"})
        self.hang()

    def hang(self):
        for path in self._sensors():
            path.unlink()
            os.mkfifo(path)

    def reset(self):
        """Returns a function that ends the reset."""
        paths = [*self._sensors(), *self.device.glob("unique_id")]
        before = {path: path.read_text().strip() for path in paths}
        refuse(*paths)
        return lambda: write(self.device, before)

    def deny(self):
        """As a cgroup does."""
        refuse(*(node / name for node in self.nodes for name in ("gpu_id", "properties")))

    def unplug(self):
        self.drm.unlink()
        for node in self.nodes:
            shutil.rmtree(node)

    def _sensors(self):
        return [*self.device.glob("*_busy_percent"), *self.hwmon.glob("[ptf]*")]

    def _write_device(self, family, unique_id):
        uevent = f"DRIVER=amdgpu\nPCI_ID=1002:{family['chip']:04X}\nPCI_SLOT_NAME={self.address}"
        self.set(
            uevent=uevent,
            vendor="0x1002",
            vbios_version="113-MADEUP-001",
            device=f"{family['chip']:#06x}",
            product_name=family["name"],
            gpu_busy_percent=0,
            mem_busy_percent=7,
            mem_info_vram_used=10 * 2**20,
            mem_info_vram_total=family["vram"],
            mem_info_gtt_used=20 * 2**20,
            mem_info_gtt_total=15 * GIB,
        )
        write(self.device, {"power/runtime_status": "active"})
        if unique_id:
            self.set(unique_id=f"{unique_id:016x}")
        link(self._tree.sys / "bus/pci/devices" / self.address, self.device)
        link(self._tree.sys / "bus/pci/drivers/amdgpu" / self.address, self.device)

    def _write_hwmon(self, family):
        usual = {"power1_cap": 300_000_000, "freq1_input": 17 * 10**8, "freq2_input": 16 * 10**8}
        self.set_sensors(name="amdgpu", in0_label="vddgfx", **usual | family["hwmon"])
        for number in family["thermometers"]:
            label, now_c, limit_c = _THERMOMETERS[number]
            files = {"label": label, "input": now_c * 1000, "crit": limit_c * 1000}
            write(self.hwmon, {f"temp{number}_{end}": value for end, value in files.items()})
        link(self.hwmon / "device", self.device)
        link(self._tree.sys / "class/hwmon" / self.hwmon.name, self.hwmon)
