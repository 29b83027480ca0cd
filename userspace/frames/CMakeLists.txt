everflame_library(frames everflame::base)
