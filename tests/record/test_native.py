import pytest

from tests.support.optional import nsys, program

MAIN = r"""
    #include <cstdio>
    #include <stdexcept>
    #include <vector>
    #include "lib/shape.h"
    constexpr int twice(int x) { return 2 * x; }
    static_assert(twice(2) == 4, "");
    int tiny(int x) { return x + 1; }
    void fail() { while (true) throw std::runtime_error("x"); }
    int jumps(int n) {
        goto inside;
        for (; n < 5; n++) { inside: n++; }
        switch (n) { case 1: do { case 2: n--; } while (n > 0); }
        return n;
    }
    int main() {
        std::vector<int> values(100, 1);
        int sum = jumps(0);
        #pragma omp parallel for collapse(2) reduction(+ : sum)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) sum += j;
        for (int frame = 0; frame < 4; frame++) sum += Shape<int>(3).area();
        if (sum < 0) for (int v : values) sum -= v; else sum++;
        for (int i = 0; i < 100000; i++) sum = tiny(sum);for (const char *c = "\"%"; *c; c++) sum++;
        try { fail(); } catch (...) {}
        auto lambda = [](int x) { for (int i = 0; i < 2; i++) x++; return x; };
        std::printf("%d at line %d\n", lambda(sum), __LINE__);
    }
    """
SHAPE = """
    #pragma once
    template <typename T> struct Shape {
        T side;
        explicit Shape(T side) : side(side) {}
        T area() const { T total = 0; for (T i = 0; i < side; i++) total += side; return total; }
    };
    """
CUDA = """
    __device__ float half(float x) { for (int i = 0; i < 2; i++) x /= 2; return x; }
    #define BOTH __host__ __device__
    BOTH float same(float x) { return x; }
    template <int N> __global__ void scale(float *data) { for (int i = 0; i < N; i++) data[i] = half(same(1)); }
    void launch(float *data) {
        for (int pass = 0; pass < 3; pass++) scale<4><<<1, 32>>>(data);
    }
    """


def test_the_copy_builds_behaves_the_same_and_is_recorded(shell):
    compiler = [program("g++"), "-std=c++14", "-fopenmp", "-Wall", "-Wno-misleading-indentation", "-Werror"]
    nsys()
    (shell.folder / "src").mkdir()
    (
        shell.write("src/main.cpp", MAIN),
        shell.write("src/lib/shape.h", SHAPE),
        shell.write("src/Makefile", "all:"),
    )
    assert "6 functions and 6 loops in 2 files" in shell.gpuwhy("instrument", "src", "-o", "out").out
    for folder in ("src", "out"):
        assert shell.run(*compiler, f"{folder}/main.cpp", "-o", f"{folder}.exe", "-ldl").err == ""
    done = shell.record("--source", "src", "--", "./out.exe", backend="nsys")
    assert done.out.startswith(shell.run("./src.exe").out) and (shell.folder / "out/Makefile").exists()
    counts = shell.counts()
    assert counts["Shape (lib/shape.h:4)"] == counts["area (lib/shape.h:5)"] == 4
    assert counts["for int frame = 0, frame < 4, frame++ (main.cpp:21)"] == counts["fail (main.cpp:8)"] == 1
    assert counts["tiny (main.cpp:7)"] < 100_000 and "unclosed-ranges" not in str(shell.report()["notices"])
    from gpuwhy.readers.load import read

    assert sorted(file.path for file in read(shell.folder / "run.gpuwhy").files) == [
        "lib/shape.h",
        "main.cpp",
    ]


def test_nvcc_builds_the_copy_and_device_code_is_left_alone(shell):
    shell.write("scale.cu", CUDA)
    shell.gpuwhy("instrument", "scale.cu", "-o", "out")
    lines = (shell.folder / "out/scale.cu").read_text().splitlines()
    assert [
        line for line in lines if "GPUWHY_RANGE" in line and ("__device__" in line or "__global__" in line)
    ] == []
    assert "launch (scale.cu:5)" in lines[6] and "(scale.cu:6)" in lines[7]
    built = shell.run(program("nvcc"), "-c", "out/scale.cu")
    assert built.returncode == 0, built.err


def test_c_builds_too(shell):
    shell.write(
        "sum.c", "int main(void) {\r\n int s = 0, i;\r\n for (i = 0; i < 4; i++) s += i;\r\n return s;\r\n}"
    )
    assert "1 function and 1 loop" in shell.gpuwhy("instrument", "sum.c", "-o", "out").out
    assert shell.run(program("gcc"), "-Wall", "-Werror", "out/sum.c", "-ldl").err == ""
    assert shell.run("./a.out").returncode == 6


@pytest.mark.parametrize(
    ("source", "output", "said"),
    [
        ("src", "src", "never overwritten"),
        ("src", "other", "exists"),
        ("none", "out", "does not exist"),
        ("other", "out", "no C"),
    ],
)
def test_nothing_of_the_users_is_overwritten(shell, source, output, said):
    shell.write("src/a.c", "int f() {}"), shell.write("other/a.txt", "mine")
    done = shell.gpuwhy("instrument", source, "-o", output)
    assert (
        done.returncode == 2 and said in done.err and (shell.folder / "src/a.c").read_text() == "int f() {}"
    )


AWKWARD = {
    "strict.c": "static int remove(int clock) { int y0; for (y0 = 0; y0 < 2; y0++) clock++; return clock; }\n"
    "int main(void) { return remove(-2); }",
    "features.c": "#define _GNU_SOURCE\n#include <sched.h>\nint main(void) { return sched_getcpu() < 0; }",
    "macros.cpp": '#include "config.h"\nnamespace a {\nINLINED auto one() -> int { return 1; }\n}\n'
    'static_assert(a::one() == 1, "");\nclass API(1) Shape { public: int side; };\nint main() { return 0; }',
    "nested.cpp": 'namespace a {\n#include "part.inl"\n}\nstruct B {\n#include "part.inl"\n};\n#include <cstdio>\n'
    "int main() { return a::two() - B().two(); }",
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_code_still_builds(shell, name):
    shell.write(f"src/{name}", AWKWARD[name]), shell.write("src/part.inl", "inline int two() { return 2; }")
    shell.write("src/config.h", "#define CE constexpr\n#define INLINED CE inline\n#define API(x)\n")
    shell.gpuwhy("instrument", "src", "-o", "out")
    compiler = [program("gcc"), "-std=c89"] if name.endswith(".c") else [program("g++"), "-std=c++14"]
    assert shell.run(*compiler, "-pedantic", "-Wall", "-Werror", f"out/{name}").err == ""
    shell.record("--", "./a.out")
    assert any(each.startswith("main (") for each in shell.counts())


def test_a_tree_that_was_built_already_is_built_again(shell):
    shell.write("src/app.c", "int main(void) { return 0; }")
    shell.write("src/Makefile", "zapp: app.c\n\tgcc app.c -o zapp\n")
    shell.run(program("make"), "-C", "src"), shell.gpuwhy("instrument", "src", "-o", "out")
    shell.run("make", "-C", "out")
    shell.record("--", "out/zapp")
    assert shell.counts() == {"main (app.c:1)": 1}
