cmake_minimum_required(VERSION 3.25)
project(everflame VERSION 0.2.0 LANGUAGES C CXX)

option(EVERFLAME_TESTS "Build the tests and their workloads" OFF)
option(EVERFLAME_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit: headers are most of the work" ON)
set(EVERFLAME_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

# Neutral code includes FOLDER/arch/NAME.h, which leads to FOLDER/arch/${EVERFLAME_ARCH}/NAME.h.
set(EVERFLAME_ARCH "${CMAKE_SYSTEM_PROCESSOR}")
file(GLOB_RECURSE arch_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" bpf/*.h userspace/*.h)
list(FILTER arch_headers INCLUDE REGEX "/arch/${EVERFLAME_ARCH}/")
if(NOT arch_headers)
  message(FATAL_ERROR "Everflame has no port to ${EVERFLAME_ARCH}. Build it for x86_64.")
endif()
foreach(header IN LISTS arch_headers)
  string(REPLACE "/arch/${EVERFLAME_ARCH}/" "/arch/" neutral "${header}")
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/arch/${neutral}" CONTENT "#include \"${header}\"\n")
endforeach()

add_library(everflame_options INTERFACE)
target_include_directories(everflame_options INTERFACE "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/arch")
target_include_directories(everflame_options SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/generated")
target_compile_options(everflame_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong
  $<$<BOOL:${EVERFLAME_WERROR}>:-Werror>)
if(EVERFLAME_SANITIZE)
  target_compile_options(everflame_options INTERFACE
    -fsanitize=${EVERFLAME_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(everflame_options INTERFACE -fsanitize=${EVERFLAME_SANITIZE})
endif()

# Defines everflame::NAME from the sources in and below the calling folder, but for those of other
# architectures and of folders that are targets themselves. Further arguments are the libraries
# that its headers need.
function(everflame_library name)
  file(GLOB_RECURSE all CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
  foreach(source IN LISTS all)
    string(REGEX MATCH "^[^/]*" first "${source}")
    if(NOT source STREQUAL "main.cc" AND NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${first}/CMakeLists.txt"
        AND (NOT source MATCHES "(^|/)arch/" OR source MATCHES "(^|/)arch/${EVERFLAME_ARCH}/"))
      list(APPEND sources "${source}")
    endif()
  endforeach()
  add_library(everflame_${name} STATIC ${sources})
  add_library(everflame::${name} ALIAS everflame_${name})
  target_link_libraries(everflame_${name} PUBLIC everflame_options ${ARGN})
endfunction()

# Adds every folder below the calling one that has a CMakeLists.txt.
function(everflame_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

add_subdirectory(bpf)
add_subdirectory(userspace)
add_subdirectory(exporters)
add_subdirectory(scripts/packaging)

if(EVERFLAME_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
