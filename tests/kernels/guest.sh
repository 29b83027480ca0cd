# shellcheck shell=bash disable=SC2034
# What the scripts that run in the guest share. They change the kernel, so they refuse a real one.
set -eux
[[ -e /proc/1/root/busybox && -e /proc/1/root/settings ]]
uname -r >release
/proc/1/root/busybox ip link set lo up
# Above 2, Debian's kernels keep perf events for CAP_SYS_ADMIN.
[[ ${EVERFLAME_CAPABILITIES:-} != narrow ]] || echo 2 >/proc/sys/kernel/perf_event_paranoid

everflame=("${BASH_SOURCE%/*}/as-in-chart" everflame)

# Copies files to where only the user nobody can read them, as a container's are.
give_to_nobody() {
  mount -t tmpfs -o mode=700,uid=65534 private /dev/shm
  cp "$@" /dev/shm
}
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# Sets $agent, and notes the capabilities that the agent really has.
start_agent() {
  "${everflame[@]}" agent --max-dwarf 0 "$@" 2>agent.log &
  agent=$!
  until grep -q listening agent.log; do kill -0 "$agent" && sleep 1 || return; done
  awk '$1 == "CapEff:" { print $2 }' "/proc/$agent/status" >capabilities
}

ask_agent() {
  curl -sSf --noproxy '*' "http://127.0.0.1:7979$1" "${@:2}"
}
