#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. /settings has the variables in capitals, and the program's
# command line as "$@". A failure ends this script, and with that the kernel.
set -eu
/bin/busybox --install -s /bin
export PATH=/bin
. /settings

mkdir -p /dev /proc /sys /host /guest
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t debugfs debug /sys/kernel/debug
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /dev/shm
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up

for module in $(grep -vx amdgpu /modules/order); do
	insmod "/modules/$module.ko"
done
insmod /modules/amdgpu.ko $MODULE_OPTIONS
rm -r /modules
found=$(($(ls /sys/class/kfd/kfd/topology/nodes | wc -l) - 1))
[ "$found" = "$GPUS" ] || {
	echo "gpuvm: the driver has taken $found of $GPUS GPUs"
	exit 1
}

# The program's root has the host's folders, and the guest's own devices.
share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$2" "$1" "$3"; }
share root ro,cache=loose /host
mount -t tmpfs -o mode=755 root /guest
for path in /host/*; do
	name=${path#/host/}
	if [ -L "$path" ]; then
		cp -P "$path" /guest/
	elif [ -d "$path" ]; then
		case $name in
		dev | proc | sys) path=/$name ;;
		esac
		mkdir "/guest/$name"
		mount --rbind "$path" "/guest/$name"
	fi
done
for tag in /writable/*; do
	[ -e "$tag" ] || continue
	mkdir -p "/guest$(cat "$tag")"
	share "${tag##*/}" cache=mmap "/guest$(cat "$tag")"
done
mkdir /guest/.gpuvm
cp /bin/busybox /guest/.gpuvm/

if [ -n "$EVICT_SECONDS" ]; then
	while sleep "$EVICT_SECONDS"; do
		for gpu in $(seq 0 $((GPUS - 1))); do
			cat "/sys/kernel/debug/dri/$gpu/amdgpu_evict_vram" >/dev/null || true
		done
	done &
fi

# A port can be opened only once, so the program gets pipes. It runs in a cgroup, by
# which whatever it leaves running is ended.
port() { echo "/dev/$(basename "$(dirname "$(grep -lx "$1" /sys/class/virtio-ports/*/name)")")"; }
run() {
	mkdir /sys/fs/cgroup/program
	status=0
	(echo 0 >/sys/fs/cgroup/program/cgroup.procs && exec chroot /guest /.gpuvm/busybox "$@" 2>&4 3>&- 4>&-) || status=$?
	echo $status >/status
	echo 1 >/sys/fs/cgroup/program/cgroup.kill
}
input=$(port stdin) output=$(port stdout) errors=$(port stderr)
{ cat "$input" & } | { { run "$@" 4>&1 >&3; } | cat >"$errors"; } 3>&1 | cat >"$output"

# The driver frees a process's state after it has exited, and can still crash then.
while [ -n "$(ls /sys/class/kfd/kfd/proc)" ]; do sleep 0.05; done
sync
cat /status >"$(port status)"
reboot -f
