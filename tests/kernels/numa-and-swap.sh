# shellcheck shell=bash
# For a guest with two NUMA nodes and an empty disk.
[[ $(</proc/sys/kernel/numa_balancing) == 1 ]]
/proc/1/root/busybox mkswap /dev/vda
/proc/1/root/busybox swapon /dev/vda
