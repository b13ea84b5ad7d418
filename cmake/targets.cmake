# The libraries and the program that are made from edgeconv_objects.
option(EDGECONV_STATIC_RUN "Link edgeconv-run statically, so that it runs on any Linux" OFF)

if(ANDROID)
  # Android 15 devices may have 16 KB pages, and NDKs before r28 align for 4 KB.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()

add_library(edgeconv SHARED)
add_library(edgeconv_static STATIC)
set_target_properties(edgeconv_static PROPERTIES OUTPUT_NAME edgeconv)
foreach(library edgeconv edgeconv_static)
  add_library(edgeconv::${library} ALIAS ${library})
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:edgeconv_objects>)
  target_link_libraries(${library} PRIVATE Threads::Threads m)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${source_dir}/include>)
endforeach()
# Calls within the library must not bind to a TensorFlow Lite in the same process.
target_link_options(edgeconv PRIVATE LINKER:-Bsymbolic-functions)

file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS ${source_dir}/tools/*.c)
add_executable(edgeconv-run ${tool_sources})
target_link_libraries(edgeconv-run PRIVATE edgeconv_objects $<$<BOOL:${EDGECONV_STATIC_RUN}>:-static>)
