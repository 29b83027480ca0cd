everflame_test(runtime_test unit everflame::runtime)
