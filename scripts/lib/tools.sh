# shellcheck shell=bash
# Where the test tools live. tests/CMakeLists.txt has the same default.

export EVERFLAME_TOOLS=${EVERFLAME_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/everflame-tools}
export PATH=$EVERFLAME_TOOLS/bin:$PATH:/usr/sbin:/sbin
export GOTOOLCHAIN=local GOPROXY=off GOFLAGS=-buildvcs=false
