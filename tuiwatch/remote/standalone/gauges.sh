# Defines `gauges`, which prints what `shell_gauges.py` reads. POSIX sh; it writes no file.
limited=
command -v timeout >/dev/null 2>&1 && limited="timeout -s KILL 8"

smi() {
    $limited "$smi_path" "$1" --format=csv,noheader,nounits 2>&1
}

nvidia_gauges() {
    # WSL keeps it in a folder that is not on sshd's PATH.
    smi_path=$(PATH="$PATH:/usr/lib/wsl/lib" && command -v nvidia-smi) || return 0
    echo "#gpus"
    smi --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw,power.limit,fan.speed,clocks.sm,ecc.errors.uncorrected.volatile.total,clocks_throttle_reasons.active,name
    echo "#apps"
    apps=$(smi --query-compute-apps=gpu_uuid,pid,used_memory)
    echo "$apps"
    pids=$(echo "$apps" | cut -s -d, -f2 | tr -cd '0-9\n' | sort -u)
}

# Prints PATH:LINE for each line that matches $1, and why a file could not be read.
lines() {
    LC_ALL=C $limited grep -aHE "$@" 2>&1
}

# $1 is a card's folder. $2 names the cards whose sensors are left alone, so that they can sleep.
amd_card() {
    d=$1/device
    lines . "$d/uevent" "$d/product_name" "$d/revision" "$d/unique_id" "$d"/mem_info_vram_[ut]* \
        "$d"/mem_info_gtt_* "$d/current_compute_partition" "$d/power/runtime_status" \
        "$d/power/control" "$d/power/autosuspend_delay_ms" "$1"-*/enabled
    chip= && read -r chip <"$d/device"
    [ -z "$chip" ] || lines -i "^${chip#0x}," /usr/share/libdrm/amdgpu.ids
    state= && read -r state <"$d/power/runtime_status"
    case $state in suspend*) return ;; esac # Reading a sensor would wake it.
    case " $2 " in *" ${1##*/} "*) return ;; esac
    set -- "$d"/hwmon/hwmon*
    lines . "$d/gpu_busy_percent" "$1"/temp[123]_input "$1"/temp[123]_label "$1"/temp[123]_crit \
        "$1/power1_average" "$1/power1_input" "$1/power1_cap" "$1"/freq[12]_input "$1/pwm1" \
        "$1/in1_label" || [ $? -lt 124 ] || echo "$d/timed_out:yes"
}

amd_gauges() {
    cards=
    for card in /sys/class/drm/card*; do
        [ -f "$card/device/uevent" ] || continue
        while read -r line; do
            [ "$line" = DRIVER=amdgpu ] && cards="$cards $card"
        done <"$card/device/uevent"
    done
    [ -n "$cards" ] || return 0
    echo "#amd"
    for card in $cards; do
        amd_card "$card" "$1"
    done
    kfd=/sys/class/kfd/kfd
    lines '^([0-9]|(simd_count|location_id|domain|drm_render_minor|unique_id|size_in_bytes) )' \
        "$kfd"/topology/nodes/*/gpu_id "$kfd"/topology/nodes/*/properties \
        "$kfd"/topology/nodes/*/mem_banks/0/properties
    for node in /dev/kfd /dev/dri/*; do
        [ -e "$node" ] || continue
        [ -r "$node" ] && [ -w "$node" ] && echo "$node:yes" || echo "$node:no"
    done
    [ -d "$kfd/proc" ] && [ -r "$kfd/proc" ] || return 0
    echo "$kfd/proc/:"
    lines . "$kfd"/proc/*/vram_* "$kfd"/proc/*/queues/*/gpuid
    for process in "$kfd"/proc/[0-9]*; do
        pid=${process##*/}
        # The PIDs are the host's, so in a container one may be an unrelated process's.
        if [ ! -e /dev/kfd ] || [ "$(readlink /proc/self/ns/pid)" = "pid:[4026531836]" ] ||
            ls -l "/proc/$pid/fd" | grep -q ' /dev/kfd$'; then
            pids="$pids $pid"
        fi
    done
}

# The arguments name the AMD cards whose sensors are to be left alone.
gauges() {
    echo "#cpu"
    head -n 1 /proc/stat
    echo "#memory"
    grep -E '^Mem(Total|Available):' /proc/meminfo
    echo "#disk"
    df -Pk "$HOME" | tail -n 1
    pids=
    nvidia_gauges
    amd_gauges "$*"
    echo "#processes"
    for pid in $pids; do
        [ -d "/proc/$pid" ] || continue
        run=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's|^TUIWATCH_RUN_DIR=.*/||p' | head -n 1)
        words=$(head -c 200 "/proc/$pid/cmdline" | tr '\0\n\t' '   ')
        printf '%s\t%s\t%s\t%s\n' "$pid" "$(stat -c %U "/proc/$pid")" "$run" "$words"
    done
} 2>/dev/null
