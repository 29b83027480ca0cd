everflame_test(kernel_test unit everflame::kernel)
