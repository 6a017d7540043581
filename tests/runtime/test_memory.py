import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
MB = 2**20


def extra_bytes(run_python, shape, order, call, setup=""):
    script = f"""
        import re, warnings
        warnings.simplefilter("ignore")
        peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        x = np.empty({shape}, order="{order}")
        np.random.default_rng(0).random(out=x)
        {setup}
        x.flags.writeable = False
        before = peak()
        {call}
        print(peak() - before, x.nbytes)
    """
    return map(int, run_python(script, POLYAD_NUM_THREADS="2").split())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("options", ["method='als', init='svd', max_iter=3", "max_iter=3", "max_iter=20, starts=2"])
@pytest.mark.parametrize(
    ("shape", "rank"), [((3, 1500, 1500), 30), ((64, 3, 3, 64), 4), ((30, 12000, 30), 32)], ids=str
)
def test_cp_copies_no_tensor_and_forms_no_khatri_rao_product(run_python, shape, rank, options, order):
    extra, size = extra_bytes(run_python, shape, order, f"polyad.cp(x, {rank}, {options})")
    assert extra < size / 4 + 10 * 8 * sum(shape) * rank + 32 * MB


@pytest.mark.parametrize("init", ["svd", "gevd"])
def test_a_start_forms_no_matrix_of_half_the_tensor(run_python, init):
    shape, rank = (2, 3000, 3000), 4
    deficient = "x.flags.writeable = True; x[:] = x[:, :1].copy()"  # so that subspace iteration cannot settle
    extra, size = extra_bytes(run_python, shape, "C", f"{deficient}; polyad.cp(x, {rank}, init={init!r}, max_iter=1)")
    assert extra < size / 4 + 10 * 8 * sum(shape) * rank + 32 * MB


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("call", ["polyad.hosvd(x, (30, 25, 20))", "polyad.tucker(x, (30, 25, 20), max_iter=2)"])
def test_tucker_copies_no_unfolding(run_python, call, order):
    extra, size = extra_bytes(run_python, (300, 250, 200), order, call)
    assert extra < size / 2 + 32 * MB


@pytest.mark.parametrize(("shape", "rank", "fitted_rank"), [((16, 12000, 16), 14, 12), ((200, 200, 200), 12, 3)])
def test_exchanges_with_missing_entries_meet_the_bound(run_python, shape, rank, fitted_rank):
    setup = (
        f"factors = [np.random.default_rng(n).normal(size=(size, {rank})) for n, size in enumerate(x.shape)]; "
        "np.einsum('ir,jr,kr->ijk', *factors, out=x); x[5, 5, 5] = np.nan"
    )
    extra, size = extra_bytes(run_python, shape, "C", f"polyad.cp(x, {fitted_rank}, max_iter=20, starts=2)", setup)
    assert extra < size / 4 + 10 * 8 * sum(shape) * fitted_rank + 32 * MB


@pytest.mark.parametrize(
    ("shape", "order", "missing"),
    [
        ((100000, 8, 8), "C", "5, 5, 5"),
        ((8, 100000, 8), "F", "::2, :, ::3"),
        ((8, 8, 100000), "C", "1, 1"),
        ((8, 8, 100000), "F", "::2, ::2"),
        ((1000, 30, 30), "C", "::2, ::2"),
    ],
    ids=str,
)
def test_cp_with_missing_entries_and_a_long_mode_meets_the_bound(run_python, shape, order, missing):
    call = f"x.flags.writeable = True; x[{missing}] = np.nan; polyad.cp(x, 20, max_iter=8, starts=1)"
    extra, size = extra_bytes(run_python, shape, order, call)
    assert extra < size / 4 + 10 * 8 * sum(shape) * 20 + 32 * MB


@pytest.mark.parametrize("fit", ["polyad.cp(x[:50], 20, max_iter=2)", "polyad.hosvd(x[:50], 20)"])
def test_transform_holds_one_block_of_row_gram_matrices(run_python, fit):
    call = f"model = {fit}; x.flags.writeable = True; x[5, 5, 5] = np.nan; model.transform(x)"
    extra, size = extra_bytes(run_python, (100000, 8, 8), "C", call)
    assert extra < size + 5 * 8 * 100000 * 20 + 32 * MB


@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_optional_workspaces_fit_the_unused_part_of_a_resource_limit(run_python, limit, field):
    script = f"""
        import re, resource, warnings
        warnings.simplefilter("ignore")
        reserved = np.empty(1 << 30, np.uint8)
        x = np.random.default_rng(0).random((200, 200, 200))
        x[::2, ::3, ::5] = np.nan
        used = 1024 * int(re.search(r"{field}:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.{limit}, (used + x.nbytes // 2,) * 2)
        print(len(polyad.cp(x, 3, starts=3, max_iter=3, threads=1, progress=False).start_errors))
    """
    assert run_python(script) == "3"


def test_the_default_thread_count_fits_the_address_space_limit(run_python):
    script = """
        import re, resource
        used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
        print(polyad._base.threads.thread_count(None))
    """
    assert run_python(script, POLYAD_NUM_THREADS="", OMP_NUM_THREADS="") == "1"


def test_memory_high_limits_optional_workspaces_but_rejects_no_work(run_python, tmp_path):
    (tmp_path / "membership").write_text("0::/")
    (tmp_path / "memory.high").write_text(str(64 * MB))
    script = f"""
        from pathlib import Path
        from polyad._base import cgroup, memory
        cgroup.ROOT, cgroup.MEMBERSHIP = Path({str(tmp_path)!r}), Path({str(tmp_path / "membership")!r})
        memory.require_memory(128 << 20, "a test")
        print(memory.spare_bytes())
    """
    assert int(run_python(script)) == 16 * MB


@pytest.mark.parametrize("options", ["method='als'", "nonneg=True"])
def test_running_out_of_memory_at_any_point_is_a_memory_error(run_python, options):
    script = f"""
        import os, re, resource, warnings
        warnings.simplefilter("ignore")
        x = np.random.default_rng(0).random((4, 8000, 5))
        used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
        endings = set()
        for room in range(0, 16 << 20, 1 << 18):
            if os.fork() == 0:
                resource.setrlimit(resource.RLIMIT_AS, (used + room,) * 2)
                try:
                    polyad.cp(x, 8, starts=1, max_iter=6, threads=1, progress=False, {options})
                except MemoryError:
                    os._exit(3)
                os._exit(0)
            endings.add(os.waitstatus_to_exitcode(os.wait()[1]))
        print(sorted(endings))
    """
    assert run_python(script, MALLOC_MMAP_THRESHOLD_="65536") == "[0, 3]"


def test_importing_loads_no_optional_library(run_python):
    assert run_python("import sys; print({'scipy', 'tqdm', 'matplotlib'} & set(sys.modules))") == "set()"
