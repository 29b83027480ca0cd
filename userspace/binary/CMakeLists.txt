everflame_library(binary everflame::base)
