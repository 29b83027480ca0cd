# shellcheck shell=bash

# configure DIRECTORY [CMAKE OPTION]... sets up a build directory.
configure() {
  local directory=$1 launcher=
  shift
  command -v ccache >/dev/null && launcher=ccache
  cmake -S . -B "$directory" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" \
    -DEVERFLAME_WERROR="${EVERFLAME_WERROR:-OFF}" "$@"
}
