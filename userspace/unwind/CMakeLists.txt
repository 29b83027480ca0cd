everflame_library(unwind everflame::binary everflame::frames everflame::process)
