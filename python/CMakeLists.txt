execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ferry ${sources})
target_link_libraries(_core PRIVATE ferry)

# The build folder holds an importable package, for the tests and benchmarks.
set(package ${PROJECT_BINARY_DIR}/python/ferry)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR};$ORIGIN/${CMAKE_INSTALL_LIBDIR}/ferry/bundled")
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ferry ferry/*.py*)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ferry/${module} ${package}/${module} SYMBOLIC)
endforeach()

# In a wheel, the package's folder is the installation prefix.
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION . COMPONENT runtime)
endif()
