# The C tests and fuzzers. They are built with -DEDGECONV_SANITIZE=address or thread.
function(add_test_program name)
  add_executable(${name} ${ARGN} exercise.c)
  target_link_libraries(${name} PRIVATE edgeconv_objects)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

add_test_program(test-threads threads.c)
if(EDGECONV_SANITIZE STREQUAL "address")
  add_test_program(test-allocations allocations.c)
  target_link_options(test-allocations PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=free)
  add_test_program(fuzz-bytes fuzz.c)
  add_test_program(fuzz-fields fuzz.c mutate.c)
  target_link_options(fuzz-bytes PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz-fields PRIVATE -fsanitize=fuzzer)
  # Following the tests' own branches would only slow the fuzzers.
  set_source_files_properties(exercise.c fuzz.c mutate.c PROPERTIES COMPILE_OPTIONS
                              -fno-sanitize=fuzzer-no-link)
endif()
