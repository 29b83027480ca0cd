everflame_library(metadata everflame::base)
