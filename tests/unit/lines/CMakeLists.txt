everflame_test(lines_test unit everflame::render)
