everflame_test(exporters_test unit everflame::exporters)
