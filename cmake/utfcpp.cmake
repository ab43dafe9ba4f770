# utfcpp is header-only, and the name of its CMake target differs between versions, so the header is
# looked for. This one has the overloads for std::string_view.
find_path(MILLRACE_UTFCPP_INCLUDE_DIR utf8/cpp17.h PATH_SUFFIXES utf8cpp REQUIRED)
