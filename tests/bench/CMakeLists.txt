everflame_add_folders()
