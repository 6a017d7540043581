"""Many fits in one call: on threads, an executor or MPI ranks."""
