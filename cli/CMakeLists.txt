file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ferry-cli ${sources})
set_target_properties(ferry-cli PROPERTIES OUTPUT_NAME ferry)
target_link_libraries(ferry-cli PRIVATE ferry CLI11::CLI11 fmt::fmt)
