"""What every call rests on: argument checks, memory limits, threads and the compiled module."""
