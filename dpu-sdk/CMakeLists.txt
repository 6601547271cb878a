# The build folder is laid out as an installation, so that the toolchain works from either.
cmake_minimum_required(VERSION 3.25)
project(dpu-sdk LANGUAGES C CXX)

include(GNUInstallDirs)
include(dependencies.cmake)
if(NOT DPU_SDK_BUILDABLE)
  message(FATAL_ERROR "The DPU SDK needs clang 19, LLVM 19's headers and Boost.Context")
endif()
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(ZLIB REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(home ${CMAKE_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${home}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${home}/lib)
# The release of UPMEM's interface that this follows.
set(DPU_SDK_API_VERSION 2023.1.0)

add_library(dpu_common STATIC common/binary.cpp)
target_include_directories(dpu_common PUBLIC .)
target_compile_definitions(dpu_common PRIVATE DPU_SDK_MACHINE="${CMAKE_SYSTEM_PROCESSOR}")
target_link_libraries(dpu_common PUBLIC fmt::fmt nlohmann_json::nlohmann_json PRIVATE ZLIB::ZLIB)

# For a target whose headers cost far more than its code, in the compiler and in clang-tidy.
function(compile_as_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

# libdpu

file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp host/*.cpp)
add_library(dpu SHARED ${sources})
set_target_properties(dpu PROPERTIES SOVERSION 1)
compile_as_one_unit(dpu)
target_include_directories(dpu PUBLIC host/include)
target_link_libraries(dpu PRIVATE dpu_common ${CMAKE_DL_LIBS} Boost::context TBB::tbb)
target_link_options(dpu PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/host/exports.map)
# These sanitizers lose track of the stack when fibers switch.
set_source_files_properties(emulator/launch.cpp PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=address,thread)

# The compiler

file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp)
add_executable(dpu-compiler ${sources})
set_target_properties(dpu-compiler PROPERTIES
  OUTPUT_NAME dpu-upmem-dpurte-clang INSTALL_RPATH_USE_LINK_PATH ON)
compile_as_one_unit(dpu-compiler)
target_include_directories(dpu-compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(dpu-compiler PRIVATE DPU_SDK_CLANG="${DPU_SDK_CLANG}")
# Its time goes to LLVM's library, and it compiles far faster so. That library is not sanitized.
target_compile_options(dpu-compiler PRIVATE -O0 -fno-sanitize=all)
target_link_libraries(dpu-compiler PRIVATE dpu_common LLVM)
file(MAKE_DIRECTORY ${home}/bin)
file(CREATE_LINK dpu-upmem-dpurte-clang ${home}/bin/dpu-clang SYMBOLIC)

# Headers, scripts and the DPU's runtime

function(stage_folder source destination)
  cmake_path(GET destination PARENT_PATH parent)
  file(MAKE_DIRECTORY ${home}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${source} ${home}/${destination} SYMBOLIC)
  install(DIRECTORY ${source}/ DESTINATION ${destination} COMPONENT development)
endfunction()

function(stage_tool name destination)
  set(DPU_SDK_LIBDIR lib)
  configure_file(tools/${name}.in ${home}/${destination}/${name} @ONLY)
  set(DPU_SDK_LIBDIR ${CMAKE_INSTALL_LIBDIR})
  configure_file(tools/${name}.in installed/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/installed/${name} DESTINATION ${destination}
          COMPONENT development)
endfunction()

stage_folder(host/include include/dpu)
stage_folder(target/include share/upmem/include)
stage_tool(dpu-pkg-config bin)
stage_tool(upmem_env.sh bin)
stage_tool(dpu.cmake share/upmem/cmake)
stage_tool(DpuHost.cmake share/upmem/cmake/include/host)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS target/include/*.h)
file(GLOB sources CONFIGURE_DEPENDS target/runtime/*.c)
set(runtime ${home}/share/upmem/lib/libruntime.a)
list(TRANSFORM sources REPLACE ".*/(.*)\\.c$" "\\1.o" OUTPUT_VARIABLE objects)
file(MAKE_DIRECTORY ${home}/share/upmem/lib)
add_custom_command(OUTPUT ${runtime} DEPENDS dpu-compiler ${sources} ${headers}
  COMMAND dpu-compiler -O2 -Wall -Wextra -Werror -c ${sources}
  COMMAND ${CMAKE_COMMAND} -E rm -f ${runtime}
  COMMAND ${CMAKE_AR} qcS ${runtime} ${objects})
add_custom_target(dpu-toolchain ALL DEPENDS ${runtime})

# Builds the DPU binary `output`. The rest are sources and options, and then DEPENDS with headers.
function(dpu_add_program output)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" DEPENDS)
  add_custom_command(OUTPUT ${output}
    COMMAND dpu-compiler ${program_UNPARSED_ARGUMENTS} -o ${CMAKE_CURRENT_BINARY_DIR}/${output}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS dpu-toolchain ${CMAKE_BINARY_DIR}/share/upmem/lib/libruntime.a ${program_DEPENDS})
endfunction()

install(TARGETS dpu RUNTIME_DEPENDENCY_SET needed
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS dpu-compiler RUNTIME DESTINATION bin COMPONENT development)
install(FILES ${home}/bin/dpu-clang DESTINATION bin COMPONENT development)
install(FILES ${runtime} DESTINATION share/upmem/lib COMPONENT development)
