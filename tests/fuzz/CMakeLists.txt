option(FERRY_LIBFUZZER "Link the fuzz targets to Clang's libFuzzer" OFF)

# Some parsers are private to the command, a back end or the DPU toolchain.
add_executable(ferry-fuzz main.cpp files.cpp ranks.cpp words.cpp
  "$<FILTER:$<TARGET_OBJECTS:ferry-cli>,INCLUDE,/(generate|read)_job>"
  ${PROJECT_SOURCE_DIR}/src/backends/opencl/program_cache.cpp)
target_link_libraries(ferry-fuzz PRIVATE
  ferry_internal PkgConfig::zip PNG::PNG ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_options(ferry-fuzz PRIVATE -O1)
add_dependencies(ferry-fuzz ferry-reference)

if(FERRY_PIM)
  target_sources(ferry-fuzz PRIVATE
    dpu.cpp $<TARGET_OBJECTS:dpu> ${PROJECT_SOURCE_DIR}/dpu-sdk/compiler/options.cpp)
  target_include_directories(ferry-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/dpu-sdk/host/include)
  target_link_libraries(ferry-fuzz PRIVATE dpu_common $<TARGET_PROPERTY:dpu,LINK_LIBRARIES>)
  target_compile_definitions(ferry-fuzz PRIVATE FERRY_FUZZ_DPU)
  add_dependencies(ferry-fuzz ferry-pim)
endif()

if(FERRY_LIBFUZZER)
  target_compile_definitions(ferry-fuzz PRIVATE FERRY_LIBFUZZER)
  target_link_options(ferry-fuzz PRIVATE -fsanitize=fuzzer)
endif()
