# Builds ferry-NAME.so, a back end that libferry finds in the `ferry` folder beside itself.
function(ferry_add_backend name)
  set(target ferry-${name})
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE ferry_internal)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry
    INSTALL_RPATH "$ORIGIN/..;$ORIGIN/bundled")
  set_property(GLOBAL APPEND PROPERTY FERRY_BACKENDS ${target})
endfunction()
