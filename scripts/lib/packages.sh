# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that Everflame needs, and how they are installed.

build_packages=(
  build-essential cmake ninja-build pkg-config clang-19 llvm-19-dev bpftool
  libbpf-dev libelf-dev libdw-dev liblzma-dev zlib1g-dev libzstd-dev libdeflate-dev
  libabsl-dev libfmt-dev libspdlog-dev libre2-dev libcli11-dev libboost-dev libboost-context-dev
  nlohmann-json3-dev prometheus-cpp-dev libprotobuf-dev protobuf-compiler
  libyaml-cpp-dev libcurl4-openssl-dev libsnappy-dev libssl-dev
  libc6-dbg # Names the frames in which threads start.
)

test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libclang-rt-19-dev libbpfcc-dev
  xz-utils sqlite3 python3 redis-tools openjdk-17-jdk-headless musl-tools linux-perf
  curl openssl util-linux procps iproute2 qemu-system-x86 cpio kmod chromium tmux
  python3-grpcio python3-protobuf python3-snappy python3-yaml
  file jq man-db zsh dwz rustc
)
# Node.js from another source brings its own npm, and conflicts with Debian's.
command -v npm >/dev/null || test_packages+=(nodejs npm)

lint_packages=(clang-format-19 clang-tidy-19 shellcheck flake8 mypy python3-typeshed jq git)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

update_package_lists() {
  as_root apt-get update -qq >&2
}

# Installs those of the given packages that are missing.
install_packages() {
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt, so these are assumed to be installed: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# unpack_package PACKAGE DIRECTORY takes a package's files without installing it, so that no
# service is started and no boot loader is touched.
unpack_package() {
  local package=$1 directory=$2
  rm -rf "$directory" "$directory.partial"
  mkdir -p "$directory.partial"
  (
    cd "$directory.partial" || exit
    apt-get download -qq "$package" 2>/dev/null ||
      { update_package_lists && apt-get download -qq "$package"; }
    dpkg-deb --extract ./*.deb . && rm ./*.deb
  ) >&2
  mv "$directory.partial" "$directory"
}
