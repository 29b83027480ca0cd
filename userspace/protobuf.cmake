include_guard(GLOBAL)

# The JSON of Connect and Parca needs the full runtime, which keeps less memory resident when it is
# linked statically.
find_library(PROTOBUF_LIBRARY libprotobuf.a REQUIRED)
find_program(PROTOC protoc REQUIRED)

# Defines everflame::NAME from the .proto files in and below the calling folder. The classes of
# FOLDER/FILE.proto are in "FOLDER/FILE.pb.h", which counts as a system header.
function(everflame_messages name)
  set(generated "${PROJECT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${generated}")
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *.proto)
  foreach(proto IN LISTS protos)
    string(REGEX REPLACE "\\.proto$" ".pb" stem "${generated}/${proto}")
    add_custom_command(OUTPUT "${stem}.cc" "${stem}.h" VERBATIM
      COMMAND "${PROTOC}" "--cpp_out=${generated}" "${proto}"
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" DEPENDS "${PROJECT_SOURCE_DIR}/${proto}")
    list(APPEND sources "${stem}.cc")
  endforeach()
  add_library(everflame_${name} STATIC ${sources})
  add_library(everflame::${name} ALIAS everflame_${name})
  # Every generated file uses the same private names.
  set_target_properties(everflame_${name} PROPERTIES UNITY_BUILD OFF)
  target_compile_options(everflame_${name} PRIVATE -w)
  target_link_libraries(everflame_${name} PUBLIC everflame_options "${PROTOBUF_LIBRARY}")
endfunction()
