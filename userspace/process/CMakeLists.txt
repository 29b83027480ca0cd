everflame_library(process everflame::base)
