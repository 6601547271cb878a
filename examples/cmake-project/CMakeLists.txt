cmake_minimum_required(VERSION 3.25)
project(power-iteration LANGUAGES CXX)

find_package(ferry 0.1 REQUIRED)

add_executable(power-iteration main.cpp)
target_link_libraries(power-iteration PRIVATE ferry::ferry)
