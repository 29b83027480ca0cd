everflame_test(top_test unit everflame::render)
