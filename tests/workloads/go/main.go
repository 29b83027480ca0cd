// Spinner does a fixed amount of work in two named functions.
package main

var sink uint64 = 1

//go:noinline
func spinInGo(steps int) {
	value := sink
	for i := 0; i < steps; i++ {
		value = value*0x9e3779b97f4a7c15 + 1
	}
	sink = value
}

//go:noinline
func callSpinner() {
	for i := 0; i < 400; i++ {
		spinInGo(1_000_000)
	}
}

func main() {
	callSpinner()
}
