# Builds for tests/robustness, with clang.
set(EDGECONV_SANITIZE "" CACHE STRING "For tests: address (with undefined and libFuzzer) or thread")

if(EDGECONV_SANITIZE STREQUAL "address")
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                      -fno-sanitize-coverage=stack-depth,trace-cmp -DEC_POISONS)
  add_link_options(-fsanitize=address,undefined)
elseif(EDGECONV_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(EDGECONV_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -gline-tables-only -DEC_SANITIZED")
endif()
