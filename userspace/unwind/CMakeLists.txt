everflame_library(unwind everflame::binary everflame::process)
