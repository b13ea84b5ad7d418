# Gives the targets edgeconv::edgeconv (shared) and edgeconv::edgeconv_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/edgeconv-targets.cmake)
