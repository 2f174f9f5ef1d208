/* Written by `gpuwhy instrument`. Needs GCC, Clang or nvcc; before glibc 2.34, link with -ldl. */
#ifndef GPUWHY_RANGES_H
#define GPUWHY_RANGES_H

#include <stdio.h>
#include <time.h>

#if defined(__has_include)
#if __has_include(<nvtx3/nvToolsExt.h>)
#define GPUWHY_HAS_NVTX
#endif
#endif

#ifdef GPUWHY_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
static inline void gpuwhy_push(const char *name) { nvtxRangePushA(name); }
static inline void gpuwhy_pop(void) { nvtxRangePop(); }
#else
/* Without CUDA's headers, ask the profiler's library for its functions, as NVTX itself does. */
#include <dlfcn.h>
#include <stdlib.h>
typedef void (*gpuwhy_function)(void);
static gpuwhy_function gpuwhy_slots[7][64], *gpuwhy_table[7][64];
static int gpuwhy_get_table(int module, gpuwhy_function ***table, unsigned *size) {
    int at;
    if (module < 1 || module > 6) return 0;
    for (at = 0; at < 64; at++) gpuwhy_table[module][at] = &gpuwhy_slots[module][at];
    if (table) *table = gpuwhy_table[module];
    if (size) *size = 63;
    return 1;
}
static const void *gpuwhy_get_exports(unsigned id) {
    static const struct {
        size_t size;
        int (*get_table)(int, gpuwhy_function ***, unsigned *);
    } exports = {sizeof exports, gpuwhy_get_table};
    return id == 1 ? &exports : NULL;
}
__attribute__((constructor)) static void gpuwhy_connect(void) {
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*begin)(const void *(*)(unsigned)) = NULL;
    if (library) *(void **)&begin = dlsym(library, "InitializeInjectionNvtx2");
    if (begin) begin(gpuwhy_get_exports);
}
static inline void gpuwhy_push(const char *name) {
    if (gpuwhy_slots[1][9]) ((int (*)(const char *))gpuwhy_slots[1][9])(name);
}
static inline void gpuwhy_pop(void) {
    if (gpuwhy_slots[1][11]) ((int (*)(void))gpuwhy_slots[1][11])();
}
#endif

/* A site whose first 1,000 passes average under 10 microseconds gets no more ranges. */
typedef struct { long long passes, ns; } gpuwhy_site;
typedef struct { gpuwhy_site *site; long long began; } gpuwhy_range;

static inline long long gpuwhy_now(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC
    clock_gettime(CLOCK_MONOTONIC, &now);
#else
    timespec_get(&now, TIME_UTC);
#endif
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline gpuwhy_range gpuwhy_open(gpuwhy_site *site, const char *name) {
    gpuwhy_range range = {NULL, 0};
    long long passes = __atomic_load_n(&site->passes, __ATOMIC_RELAXED);
    if (passes < 1000 || __atomic_load_n(&site->ns, __ATOMIC_RELAXED) >= 1000 * 10000LL) {
        gpuwhy_push(name);
        range.site = site;
        range.began = passes < 1000 ? gpuwhy_now() : 0;
    }
    return range;
}

static inline void gpuwhy_close(gpuwhy_range *range) {
    if (range->began) {
        __atomic_fetch_add(&range->site->ns, gpuwhy_now() - range->began, __ATOMIC_RELAXED);
        __atomic_fetch_add(&range->site->passes, 1, __ATOMIC_RELAXED);
    }
    if (range->site) gpuwhy_pop();
}

#ifdef __cplusplus
struct gpuwhy_scope {
    gpuwhy_range range;
    gpuwhy_scope(gpuwhy_site *site, const char *name) : range(gpuwhy_open(site, name)) {}
    ~gpuwhy_scope() { gpuwhy_close(&range); }
};
#endif

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define GPUWHY_RANGE(id, name)
#elif defined(__cplusplus)
#define GPUWHY_RANGE(id, name) \
    static gpuwhy_site gpuwhy_site##id; \
    gpuwhy_scope gpuwhy_range##id(&gpuwhy_site##id, name);
#else
#define GPUWHY_RANGE(id, name) \
    static gpuwhy_site gpuwhy_site##id; \
    __attribute__((cleanup(gpuwhy_close))) gpuwhy_range gpuwhy_range##id = gpuwhy_open(&gpuwhy_site##id, name);
#endif

#endif
