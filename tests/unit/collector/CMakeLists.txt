everflame_test(collector_test unit everflame::collector)
