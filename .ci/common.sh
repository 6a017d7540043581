# Sourced by the scripts that test a special build with the active Python environment.

python=$(python3 -c 'import sys; print(sys.executable)')

# build_package FOLDER [CMAKE_OPTION...]
# Builds in FOLDER, and lays the package out in FOLDER/site, which later commands import instead of any other.
build_package() {
  local folder=$PWD/$1
  shift
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$python" \
    -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" "$@"
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

  rm -rf "$folder/site"
  mkdir "$folder/site"
  tar -C python --exclude='*.so' --exclude=__pycache__ -c polyad | tar -C "$folder/site" -x
  cmake --install "$folder" --prefix "$folder/site" >/dev/null
  # An editable install adds an import hook, which would win over PYTHONPATH.
  cat >"$folder/site/sitecustomize.py" <<'END'
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "polyad" not in type(finder).__module__]
END
  export PYTHONPATH=$folder/site
  unset POLYAD_ISA
}

# A Python program that fails unless the package comes from build_package.
check_import='
import os, polyad._native as native
assert native.core.__file__.startswith(os.environ["PYTHONPATH"].split(":")[0]), native.core.__file__
print("Testing", native.core.__file__)'
