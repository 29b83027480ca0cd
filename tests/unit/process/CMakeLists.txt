everflame_test(process_test unit everflame::process)
