file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(STRINGS ${page} samples REGEX "^```cpp")
  if(samples)
    cmake_path(GET page STEM name)
    add_test(NAME samples_compile.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check
      ${page} ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include)
    set_tests_properties(samples_compile.${name} PROPERTIES LABELS quick TIMEOUT 600)
  endif()
endforeach()

add_test(NAME links_resolve COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/links.py ${PROJECT_SOURCE_DIR})
set_tests_properties(links_resolve PROPERTIES LABELS quick TIMEOUT 60)

if(MILLRACE_BUILD_CLI)
  add_test(NAME first_steps_print_what_the_page_says COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/walk
    ${PROJECT_SOURCE_DIR}/docs/start.md $<TARGET_FILE:millrace_cli>)
  set_tests_properties(first_steps_print_what_the_page_says PROPERTIES LABELS quick TIMEOUT 180)
endif()
