everflame_test(base_test unit everflame::base)
