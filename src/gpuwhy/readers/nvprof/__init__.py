"""nvprof's and Visual Profiler's databases."""
