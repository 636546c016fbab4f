# A user's project that calls the kernel library, linked in both ways.
cmake_minimum_required(VERSION 4.4)
project(sgemm LANGUAGES C)
find_package(warpstat 0.4 REQUIRED)
foreach(library IN ITEMS kernels kernels_static)
  add_executable(${library} ../../../docs/examples/sgemm.c)
  target_link_libraries(${library} PRIVATE warpstat::${library} CUDA::cudart_static)
endforeach()
