file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
ferry_add_backend(cuda ${sources})
target_link_libraries(ferry-cuda PRIVATE CUDA::cudart_static)
set_target_properties(ferry-cuda PROPERTIES 
  CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CUDA_ARCHITECTURES OFF CUDA_RUNTIME_LIBRARY None)
target_compile_options(ferry-cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xptxas=-warn-spills>")

# Machine code for Ampere, Ada and Hopper, and PTX that the driver compiles for later GPUs.
foreach(source IN LISTS sources)
  set(targets -gencode=arch=compute_90a,code=sm_90a)
  if(NOT source MATCHES "_sm90\\.cu$")
    list(APPEND targets -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_80,code=compute_80)
  endif()
  if(source MATCHES "\\.cu$")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${targets}")
  endif()
endforeach()
