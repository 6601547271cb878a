find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(ferry-tests ${sources})
target_link_libraries(ferry-tests PRIVATE
  ferry_internal ferry_highway GTest::gmock GTest::gtest_main rapidcheck)
# The tests' own code is not what takes their time, and it compiles far faster so.
target_compile_options(ferry-tests PRIVATE -O1)
# oneTBB's flow graphs cast a task after destroying it.
set_source_files_properties(cpp/flow_test.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
add_test(NAME cpp COMMAND ferry-tests --gtest_brief=1)

# A back end with planted faults, which the command's tests load through FERRY_BACKEND_PATH.
add_library(ferry-faulty MODULE faulty_backend.cpp)
target_link_libraries(ferry-faulty PRIVATE ferry_internal)
set_target_properties(ferry-faulty PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-backends)

# In a folder of its own, since it takes the real one's name.
add_library(posing-gpu MODULE posing_gpu.cpp)
target_link_libraries(posing-gpu PRIVATE ferry_internal)
set_target_properties(posing-gpu PROPERTIES
  PREFIX "" OUTPUT_NAME ferry-cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-backends/gpu)

add_subdirectory(fuzz)

if(TARGET ferry-opencl)
  add_library(posing-opencl MODULE posing_opencl.cpp)
  target_link_libraries(posing-opencl PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(posing-opencl PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-backends)
endif()

if(FERRY_PYTHON)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT
    "FERRY_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  add_test(NAME wheel COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/wheel-test)
  # With the same launcher, the wheel's build finds this one's objects in the cache.
  set_tests_properties(wheel PROPERTIES ENVIRONMENT
    "CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER};CMAKE_CUDA_COMPILER_LAUNCHER=${CMAKE_CUDA_COMPILER_LAUNCHER}")
endif()

if(FERRY_MPI)
  # The Python suite starts it, on several numbers of ranks.
  add_executable(ferry-ranks-test ranks_test.cpp)
  target_link_libraries(ferry-ranks-test PRIVATE ferry_internal MPI::MPI_CXX)
  target_compile_options(ferry-ranks-test PRIVATE -O1)
endif()
