# Headers, and what find_package and pkg-config read. Each target installs itself.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/millrace TYPE INCLUDE)

# The pkg-config modules that a user of the static millrace::queues has to link.
set(queues_modules sqlite3)
if(MILLRACE_WITH_POSTGRESQL)
  list(APPEND queues_modules libpq)
endif()
if(MILLRACE_WITH_ACTIVEMQ OR MILLRACE_WITH_RABBITMQ)
  list(APPEND queues_modules openssl liburiparser)
endif()
if(MILLRACE_WITH_RABBITMQ)
  list(APPEND queues_modules librabbitmq)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
configure_package_config_file(cmake/millrace-config.cmake.in millrace-config.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(millrace-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/millrace-config.cmake
  ${PROJECT_BINARY_DIR}/millrace-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the .pc file, so that the prefix may be chosen at install time.
function(millrace_pkg_config name description library requires)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(TRANSFORM requires REPLACE "^libpq$" "libpq >= 14")
  list(JOIN requires " " requires)
  configure_file(cmake/millrace.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

millrace_pkg_config(millrace "${PROJECT_DESCRIPTION}" millrace "")
if(MILLRACE_BUILD_QUEUES)
  # The queues use the pool's insides, so the two must be of one release.
  millrace_pkg_config(millrace-queues "Feeds a millrace pool from a durable queue"
    millrace_queues "millrace = ${PROJECT_VERSION};${queues_modules}")
endif()

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/millrace)
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright)
install(FILES README.md CHANGELOG.md DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
