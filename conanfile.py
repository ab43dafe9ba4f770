"""The Conan 2 package, which has the pool alone."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanException, ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, rmdir

required_conan_version = ">=2"


class Millrace(ConanFile):
    name = "millrace"
    description = "A thread pool that takes on only the work it can handle"
    license = "MIT"
    topics = ("thread-pool", "backpressure", "concurrency")

    package_type = "library"
    settings: Any = ("os", "arch", "compiler", "build_type")  # Conan replaces it with their values.
    options = {"shared": [True, False]}
    default_options = {"shared": False}
    # The install rules need the manual, though the package leaves it out.
    exports_sources = (
        "CMakeLists.txt", "cmake/*", "include/*", "src/*", "LICENSE", "*.md", "docs/*"
    )

    def set_version(self) -> None:
        lists = Path(self.recipe_folder, "CMakeLists.txt")
        found = re.search(r"project\(millrace\s+VERSION\s+([\d.]+)", lists.read_text("utf-8"))
        if not found:
            raise ConanException(f"{lists} gives no version")
        self.version = found[1]

    def validate(self) -> None:
        if self.settings.os == "Windows":
            raise ConanInvalidConfiguration("millrace needs POSIX threads")
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["MILLRACE_BUILD_QUEUES"] = False
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        package = Path(self.package_folder)
        copy(self, "LICENSE", self.source_folder, package / "licenses")
        # Conan writes its own files for find_package and pkg-config, from package_info.
        for folder in ("lib/cmake", "lib/pkgconfig", "share"):
            rmdir(self, package / folder)

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_file_name", "millrace")
        self.cpp_info.set_property("cmake_target_name", "millrace::millrace")
        self.cpp_info.set_property("pkg_config_name", "millrace")
        self.cpp_info.libs = ["millrace"]
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread", "m"]
