# Compiles through ccache, if it is installed, so that clones in different folders share results.
find_program(MILLRACE_CCACHE ccache)
if(NOT MILLRACE_CCACHE OR CMAKE_CXX_COMPILER_LAUNCHER)
  return()
endif()

# The base directory takes the clone's folder out of the command line, and the prefix map takes it
# out of __FILE__ and the debugging information. A path in a definition stays, so a source that uses
# one is compiled again in each clone: tests/support/paths.hpp is there to avoid that.
set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${MILLRACE_CCACHE})
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
