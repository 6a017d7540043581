cmake_minimum_required(VERSION 3.20...4.0)
project(polyad LANGUAGES CXX)

set(POLYAD_ISAS "all" CACHE STRING "Instruction sets to build: all, best (of this machine), or a list of baseline, avx2, avx512")
option(POLYAD_WERROR "Treat warnings as errors" OFF)
set(POLYAD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize: address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(CheckCXXCompilerFlag)
include(CheckCXXSourceCompiles)

set(FLAGS_baseline "")
set(FLAGS_avx2 -march=x86-64-v3)
set(FLAGS_avx512 -march=x86-64-v4 -mprefer-vector-width=512)

function(compiler_defines result macro flags)
  set(CMAKE_REQUIRED_FLAGS ${flags})
  check_cxx_source_compiles("#ifndef ${macro}\n#error\n#endif\nint main() {}" ${result})
endfunction()

compiler_defines(TARGETS_X86_64 __x86_64__ "")
if(NOT TARGETS_X86_64)
  set(isas baseline)
elseif(POLYAD_ISAS STREQUAL "all")
  set(isas avx512 avx2 baseline)
elseif(POLYAD_ISAS STREQUAL "best")
  compiler_defines(HOST_HAS_AVX512 __AVX512DQ__ -march=native)
  compiler_defines(HOST_HAS_AVX2 __AVX2__ -march=native)
  if(HOST_HAS_AVX512)
    set(isas avx512)
  elseif(HOST_HAS_AVX2)
    set(isas avx2)
  else()
    set(isas baseline)
  endif()
else()
  set(isas ${POLYAD_ISAS})
endif()

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
target_include_directories(settings SYSTEM INTERFACE cpp/third_party/eigen)
# Eigen's AVX-512 triangular solver takes long to compile, and nothing here would gain from it.
target_compile_definitions(settings INTERFACE EIGEN_DONT_PARALLELIZE EIGEN_USE_AVX512_TRSM_KERNELS=0)
target_compile_options(settings INTERFACE -Wall -Wextra -Wno-ignored-attributes -fno-math-errno -fno-trapping-math
                       $<$<BOOL:${POLYAD_WERROR}>:-Werror>)
# GCC 12 warns about the deliberately undefined values in its own AVX-512 intrinsics and about a path through Eigen's
# constructors that never runs, and takes the files of a unity build for headers.
target_compile_options(settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -Wno-subobject-linkage
                       -Wno-psabi -Wno-use-after-free>)
target_link_libraries(settings INTERFACE Threads::Threads)
# Complex products without a library call to sort out infinities, which the fits never meet.
check_cxx_compiler_flag(-fcx-fortran-rules HAS_PLAIN_COMPLEX)
target_compile_options(settings INTERFACE $<$<BOOL:${HAS_PLAIN_COMPLEX}>:-fcx-fortran-rules>)
if(POLYAD_SANITIZE)
  target_compile_options(settings INTERFACE -fsanitize=${POLYAD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(settings INTERFACE -fsanitize=${POLYAD_SANITIZE})
  # A branch at every access through a pointer makes Eigen's templates very slow to compile. So AddressSanitizer's
  # checks are calls, and UBSan leaves pointers to it.
  target_compile_options(settings INTERFACE -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr
                         $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
endif()

# Each folder is one translation unit, so that Eigen's templates are instantiated once for it.
foreach(folder linalg kernels cp tucker fit bindings base)
  file(GLOB files CONFIGURE_DEPENDS cpp/${folder}/*.cpp)
  list(FILTER files EXCLUDE REGEX "bindings/cpu.cpp$")
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${folder})
  list(APPEND sources ${files})
endforeach()

# One module for each instruction set. In a single shared object, the linker would keep one body of each inline
# function for all of them.
foreach(isa ${isas})
  set(module _polyad_${isa})
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_definitions(${module} PRIVATE POLYAD_MODULE=${module})
  target_compile_options(${module} PRIVATE ${FLAGS_${isa}} $<$<CONFIG:Release>:-O2 -ftree-vectorize>)
  target_link_libraries(${module} PRIVATE settings)
  install(TARGETS ${module} DESTINATION polyad/_native)
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
target_link_libraries(_cpu PRIVATE settings)
install(TARGETS _cpu DESTINATION polyad/_native)
