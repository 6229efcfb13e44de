"""AMD's GPUs, read from the files that the `amdgpu` driver keeps in sysfs."""
