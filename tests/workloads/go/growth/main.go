// Starts short goroutines, each of which recurses until its stack has been moved several times.
package main

var sink int

//go:noinline
func descend(depth int) int {
	var frame [16]int
	frame[depth%len(frame)] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + frame[sink%len(frame)]
}

// The compiler inlines this, so only the runtime's inline trees can show it.
func parse() int {
	return descend(300)
}

//go:noinline
func handle(done chan<- int) {
	done <- parse()
}

//go:noinline
func reply(done chan<- int) {
	done <- 0
}

func main() {
	done := make(chan int)
	for i := 0; i < 40_000; i++ {
		go handle(done)
		go reply(done)
		<-done
		<-done
	}
}
