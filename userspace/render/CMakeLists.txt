# The files of userspace/web become rows of {name, content} for web_assets.cc. No two have one name.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS ../web/*.css ../web/*.html ../web/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(rows "")
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  file(READ "${asset}" content)
  string(APPEND rows "{\"${name}\", R\"asset(${content})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/web_assets.inc" CONTENT "@rows@" @ONLY)

everflame_library(render everflame::analysis everflame::profile)
target_link_libraries(everflame_render PRIVATE absl::time)
