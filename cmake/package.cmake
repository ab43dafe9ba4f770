# The Debian package: `cpack` in a build folder.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The millrace project")
set(CPACK_PACKAGE_DESCRIPTION
  "The C++20 libraries with their headers, and the millrace command, which runs\na program for each message of a durable queue.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/compress_manual.cmake)

# What a program that links millrace::queues needs.
if(MILLRACE_BUILD_QUEUES)
  set(package_of_sqlite3 libsqlite3-dev)
  set(package_of_libpq libpq-dev)
  set(package_of_openssl libssl-dev)
  set(package_of_liburiparser liburiparser-dev)
  set(package_of_librabbitmq librabbitmq-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS pkg-config)
  foreach(module IN LISTS queues_modules)
    string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${package_of_${module}}")
  endforeach()
endif()

include(CPack)
