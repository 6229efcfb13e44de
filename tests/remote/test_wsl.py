"""A host that keeps `nvidia-smi` where WSL does, off the PATH that sshd gives."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import status

GPU = "0, GPU-aa, 97, 1024, 24564, 60, 300, 450, 40, 1980, [N/A], 0x0, NVIDIA GeForce RTX 4090"


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="the real nvidia-smi would be found")
def test_nvidia_smi_is_found_in_wsls_folder(make_box, tmp_path):
    layer = tmp_path / "layer"
    (layer / "wsl/lib").mkdir(parents=True)
    shutil.copy(Path(__file__).parent.parent / "sim/nvidia-smi", layer / "wsl/lib")
    # Only the login's own mount namespace gets the folder, so the machine stays as it is.
    mount = f'mount -t overlay overlay -o lowerdir={layer}:/usr/lib /usr/lib && exec sh -c "$0"'
    in_wsl = shlex.join(["unshare", "--map-root-user", "--mount", "sh", "-c", mount])
    if subprocess.run(f"{in_wsl} true", shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace with overlayfs")
    box = make_box(settings=f'ForceCommand cd && {in_wsl} "$SSH_ORIGINAL_COMMAND"')
    (box.home / "gpus.csv").write_text(f"{GPU}\n")
    (box.home / "apps.csv").write_text("GPU-aa, 4194999, [N/A]\n")
    (gpu,) = (device for device in status(*box.flags)["devices"] if device["host"] == "box")
    assert (gpu["utilization_percent"], [p["pid"] for p in gpu["processes"]]) == (97, [4194999])
