# Each trial runs in a process of its own, so that none affects another.
millrace_program(scheduling_trial SOURCES delays.cpp keys.cpp rates.cpp trial.cpp
  LIBRARIES millrace::millrace)
set_target_properties(scheduling_trial PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${contenders})

millrace_program(bench_scheduling SOURCES main.cpp LIBRARIES CLI11::CLI11 Threads::Threads)
target_compile_definitions(bench_scheduling PRIVATE MILLRACE_TRIAL="$<TARGET_FILE:scheduling_trial>")
target_compile_options(bench_scheduling PRIVATE -O1)
add_dependencies(bench_scheduling scheduling_trial)
