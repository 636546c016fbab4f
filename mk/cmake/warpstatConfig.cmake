# The CMake package. It defines these imported targets:
#
#   warpstat::warpstat         the harness, with `main`
#   warpstat::cases            the harness and the built-in cases, if those are installed
#   warpstat::kernels          the shared library of warpstat_kernels.h, if it is installed
#   warpstat::kernels_static   the same as a static library
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(warpstat_FOUND FALSE)
  set(warpstat_NOT_FOUND_MESSAGE "warpstat needs CMake 4.4 or later, and this is ${CMAKE_VERSION}")
  return()
endif()
cmake_policy(VERSION 4.4)
include("${CMAKE_CURRENT_LIST_DIR}/warpstatSettings.cmake")

# The user's kernels and the harness must share one static CUDA runtime.
if(_warpstat_CUDA_MAJOR)
  include(CMakeFindDependencyMacro)
  find_dependency(CUDAToolkit ${_warpstat_CUDA_MAJOR} EXACT)
endif()

if(TARGET warpstat::warpstat)
  return()
endif()

block()
  cmake_path(SET prefix NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../..")
  separate_arguments(libraries UNIX_COMMAND "${_warpstat_LIBRARIES}")
  list(TRANSFORM libraries REPLACE "^-lcudart_static$" CUDA::cudart_static)
  add_library(warpstat::warpstat STATIC IMPORTED)
  set_target_properties(warpstat::warpstat PROPERTIES IMPORTED_LOCATION "${prefix}lib/libwarpstat.a")
  target_include_directories(warpstat::warpstat INTERFACE "${prefix}include")
  target_link_directories(warpstat::warpstat INTERFACE "${prefix}lib")
  target_link_libraries(warpstat::warpstat INTERFACE ${libraries})

  if(EXISTS "${prefix}lib/warpstat/cases.o")
    separate_arguments(libraries UNIX_COMMAND "${_warpstat_CASE_LIBRARIES}")
    add_library(warpstat::cases INTERFACE IMPORTED)
    target_include_directories(warpstat::cases INTERFACE "${prefix}include/warpstat")
    target_link_libraries(warpstat::cases INTERFACE
      "${prefix}lib/warpstat/cases.o" ${libraries} warpstat::warpstat)
  endif()

  if(EXISTS "${prefix}lib/libwarpstat-kernels.a")
    add_library(warpstat::kernels SHARED IMPORTED)
    add_library(warpstat::kernels_static STATIC IMPORTED)
    set_target_properties(warpstat::kernels PROPERTIES
      IMPORTED_LOCATION "${prefix}lib/libwarpstat-kernels.so")
    set_target_properties(warpstat::kernels_static PROPERTIES
      IMPORTED_LOCATION "${prefix}lib/libwarpstat-kernels.a")
    target_include_directories(warpstat::kernels INTERFACE "${prefix}include")
    target_include_directories(warpstat::kernels_static INTERFACE "${prefix}include")
    target_link_libraries(warpstat::kernels_static INTERFACE CUDA::cudart_static stdc++ m)
  endif()
endblock()

# Sets `result` to the items that `target` links, directly or not. An item inside a generator
# expression counts, whatever its condition.
function(_warpstat_list_dependencies target result)
  set(dependencies "")
  set(pending "${target}")
  while(NOT pending STREQUAL "")
    list(POP_FRONT pending current)
    get_property(private_items TARGET "${current}" PROPERTY LINK_LIBRARIES)
    get_property(interface_items TARGET "${current}" PROPERTY INTERFACE_LINK_LIBRARIES)
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names
           "${private_items};${interface_items}")
    foreach(name IN LISTS names)
      if(TARGET "${name}" AND NOT name IN_LIST dependencies)
        list(APPEND pending "${name}")
      endif()
      # warpstat's targets are not visible here if a subdirectory found the package.
      list(APPEND dependencies "${name}")
    endforeach()
  endwhile()
  list(REMOVE_DUPLICATES dependencies)
  set(${result} "${dependencies}" PARENT_SCOPE)
endfunction()

# No symbol refers to a file that only registers cases, so the linker would not take it from an
# archive. Each executable therefore links the whole of every static library that uses warpstat.
function(_warpstat_link_whole_archives directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(target_type "${target}" TYPE)
    if(NOT target_type STREQUAL "EXECUTABLE")
      continue()
    endif()
    _warpstat_list_dependencies("${target}" libraries)
    foreach(library IN LISTS libraries)
      if(NOT TARGET "${library}")
        continue()
      endif()
      get_target_property(library_type "${library}" TYPE)
      if(library_type STREQUAL "STATIC_LIBRARY")
        _warpstat_list_dependencies("${library}" dependencies)
        get_property(aliased_library TARGET "${library}" PROPERTY ALIASED_TARGET)
        if("warpstat::warpstat" IN_LIST dependencies OR "warpstat::cases" IN_LIST dependencies)
          foreach(name IN ITEMS ${library} ${aliased_library})
            set_property(TARGET "${target}" PROPERTY "LINK_LIBRARY_OVERRIDE_${name}" WHOLE_ARCHIVE)
          endforeach()
        endif()
      endif()
    endforeach()
  endforeach()
  get_property(subdirectories DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    _warpstat_link_whole_archives("${subdirectory}")
  endforeach()
endfunction()

# This runs after the last target is defined.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
               CALL _warpstat_link_whole_archives "${CMAKE_SOURCE_DIR}")
