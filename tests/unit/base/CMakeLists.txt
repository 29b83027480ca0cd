everflame_test(base_test unit everflame::base)
set_source_files_properties(guarded_call_test.cc PROPERTIES COMPILE_OPTIONS -O2)
