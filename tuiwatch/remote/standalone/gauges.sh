# Defines `gauges`, which prints what `shell_gauges.py` reads. POSIX sh; it writes no file.
limited=
command -v timeout >/dev/null 2>&1 && limited="timeout -s KILL 8"

smi() {
    $limited "$smi_path" "$1" --format=csv,noheader,nounits 2>&1
}

gauges() {
    echo "#cpu"
    head -n 1 /proc/stat
    echo "#memory"
    grep -E '^Mem(Total|Available):' /proc/meminfo
    echo "#disk"
    df -Pk "$HOME" | tail -n 1
    # WSL keeps it in a folder that is not on sshd's PATH.
    smi_path=$(PATH="$PATH:/usr/lib/wsl/lib" && command -v nvidia-smi) || return 0
    echo "#gpus"
    smi --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw,power.limit,fan.speed,clocks.sm,ecc.errors.uncorrected.volatile.total,clocks_throttle_reasons.active,name
    echo "#apps"
    apps=$(smi --query-compute-apps=gpu_uuid,pid,used_memory)
    echo "$apps"
    echo "#processes"
    for pid in $(echo "$apps" | cut -s -d, -f2 | tr -cd '0-9\n' | sort -u); do
        [ -d "/proc/$pid" ] || continue
        run=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's|^TUIWATCH_RUN_DIR=.*/||p' | head -n 1)
        words=$(head -c 200 "/proc/$pid/cmdline" | tr '\0\n\t' '   ')
        printf '%s\t%s\t%s\t%s\n' "$pid" "$(stat -c %U "/proc/$pid")" "$run" "$words"
    done
} 2>/dev/null
