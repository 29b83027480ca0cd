# shellcheck shell=bash disable=SC2034
# What the guests with a hanging FUSE mount share. They work in a tmpfs, and leave files in $results.
# shellcheck source=tests/kernels/guest.sh
source "${BASH_SOURCE%/*}/guest.sh"

results=$PWD
workloads=$(dirname "$(command -v twin_a)")
mount -t tmpfs scratch /dev/shm
cd /dev/shm
mkfifo never
exec {never}<>never

# await DESCRIPTION COMMAND... polls without forking, which may be what hangs.
await() {
  local - deadline=$((SECONDS + ${timeout:-300}))
  set +x
  until "${@:2}"; do
    if ((SECONDS > deadline)); then
      echo "Gave up waiting until $1. The recorder's threads:" >&2
      for file in /proc/"${recorder:-0}"/task/*/{stat,stack}; do echo "$(<"$file")" >&2; done
      read -rt 1 -u "$never" || echo b >/proc/sysrq-trigger
    fi
    read -rt 0.2 -u "$never" || true
  done
}

# has FILE TEXT
has() {
  local content=
  [[ ! -e $1 ]] || read -rd '' content <"$1"
  [[ $content == *"$2"* ]]
}

has_forked() {
  local count
  read -r count <forks && ((count > $1))
}

expect_forks() {
  local before
  read -r before <forks
  timeout=45 await "the bystander forks $1" has_forked $((before + 10))
}

# start NAME COMMAND... leaves its output in NAME.out.
start() {
  "${@:2}" >"$1.out" &
  await "$1 is ready" has "$1.out" ready
}

# serve NAME FILE mounts it at NAME/mnt, under every name. Its pages hang while NAME/hang exists.
serve() {
  mkdir -p "$1/mnt"
  env -C "$1" hanging_fs "$2" mnt page >"$1.out" &
  await "$1 is mounted" has "$1.out" mounted
}

# Sets $recorder.
start_bystanders_and_recording() {
  forker &
  start steady strain steady
  "${everflame[@]}" record -a --max-dwarf 0 -o "$results/hung.pb.gz" 2>"$results/agent.log" &
  recorder=$!
  await "it records" has "$results/agent.log" recording
}

end_recording() {
  kill "$recorder"
  await "the profile is written" has "$results/agent.log" wrote
}
