everflame_test(server_test unit everflame::agent)
