package main

// C code moves the start of Go's text away from the start of the section.

// static int answer(void) { return 42; }
import "C"

func init() {
	sink = uint64(C.answer())
}
