everflame_test(profile_test unit everflame::profile)
