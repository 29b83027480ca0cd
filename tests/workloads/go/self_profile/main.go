// Writes Go's own profiles NAME.cpu and NAME.heap: `self_profile NAME FACTOR`. FACTOR multiplies
// the work of encode and the memory of fillCache.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
)

const (
	steps   = 200_000_000
	entries = 8192
)

var (
	state uint64 = 1
	kept  [][]byte
)

//go:noinline
func decode() {
	for i := 0; i < steps; i++ {
		state = state*6364136223846793005 + 1
	}
}

//go:noinline
func encode(factor int) {
	for i := 0; i < factor*steps; i++ {
		state = state*6364136223846793005 + 1
	}
}

//go:noinline
func fillCache(factor int) {
	for i := 0; i < factor*entries; i++ {
		kept = append(kept, make([]byte, 4096))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	name, factor := os.Args[1], must(strconv.Atoi(os.Args[2]))
	must(0, pprof.StartCPUProfile(must(os.Create(name+".cpu"))))
	decode()
	encode(factor)
	pprof.StopCPUProfile()

	fillCache(factor)
	runtime.GC()
	must(0, pprof.WriteHeapProfile(must(os.Create(name+".heap"))))
}
