everflame_test(metadata_test unit everflame::metadata)
