# shellcheck shell=bash
# How a guest is started. It mounts its share at /mnt, and runs the script "start" there.

# new_share DIRECTORY SCRIPT
new_share() {
  rm -rf "$1"
  cp -r "$(dirname "${BASH_SOURCE[0]}")/guest" "$1"
  mv "$1/$2" "$1/start"
}

# boot DIRECTORY SHARE DISK-OPTION [QEMU ARGUMENT...] runs the guest that build-guest left in
# DIRECTORY, until it powers off.
boot() {
  local options="root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0"
  options+=" systemd.unit=node.service systemd.default_timeout_start_sec=900"
  options+=" systemd.mask=systemd-udev-trigger.service systemd.mask=systemd-udevd.service"
  options+=" tsc=reliable init_on_alloc=0 randomize_kstack_offset=off audit=0"
  # An old CPU, so that no AVX has to be emulated. Linux may share the CPUs out by session.
  setsid --wait qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 1 -m 2048 \
    -nodefaults -display none -serial "file:$2/console.log" -no-reboot \
    -kernel "$1/vmlinuz" -initrd "$1/initrd.img" -append "$options" \
    -drive "file=$1/disk,if=virtio,format=raw,cache=unsafe,$3" \
    -virtfs "local,path=$2,mount_tag=share,security_model=none" "${@:4}" </dev/null
}
