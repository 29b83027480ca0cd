everflame_library(runtime everflame::base everflame::binary everflame::process)
