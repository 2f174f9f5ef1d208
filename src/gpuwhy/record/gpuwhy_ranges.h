/* Written by `gpuwhy instrument`. Needs GCC, Clang or nvcc; before glibc 2.34, link with -ldl. */
#ifndef GPUWHY_RANGES_H
#define GPUWHY_RANGES_H

#include <stdio.h>
#include <stdlib.h>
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

/* With no profiler listening, ranges go to the log of `gpuwhy run`. Each line is one write, so files can share it. */
static FILE *gpuwhy_log;

static inline long gpuwhy_id(const char *path) {
    long id = 0;
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%ld", &id) != 1) id = 0;
    if (file) fclose(file);
    return id;
}

__attribute__((constructor)) static void gpuwhy_open_log(void) {
    char path[4096];
    const char *folder = getenv("GPUWHY_RUN");
    if (!folder || getenv("NVTX_INJECTION64_PATH")) return;
    snprintf(path, sizeof path, "%s/host-%ld-0.log", folder, gpuwhy_id("/proc/self/stat"));
    gpuwhy_log = fopen(path, "a");
    if (gpuwhy_log) setvbuf(gpuwhy_log, NULL, _IOLBF, BUFSIZ);
}

/* A range begins, or without a name the innermost ends. */
static inline void gpuwhy_write(const char *name) {
    static __thread long thread;
    char text[512];
    size_t length = 0;
    struct timespec now;
#ifdef CLOCK_REALTIME
    clock_gettime(CLOCK_REALTIME, &now);
#else
    timespec_get(&now, TIME_UTC);
#endif
    if (!thread) thread = gpuwhy_id("/proc/thread-self/stat");
    if (!name) {
        fprintf(gpuwhy_log, "[\"E\",%ld,%lld]\n", thread, now.tv_sec * 1000000000LL + now.tv_nsec);
        return;
    }
    for (; *name && length < sizeof text - 2; name++) {
        if (*name == '"' || *name == '\\') text[length++] = '\\';
        text[length++] = (unsigned char)*name < ' ' ? ' ' : *name;
    }
    fprintf(gpuwhy_log, "[\"b\",%ld,%lld,\"%.*s\"]\n", thread, now.tv_sec * 1000000000LL + now.tv_nsec, (int)length, text);
}

/* A site whose first 1,000 passes are short gets no more ranges. A line of the log costs ten times an NVTX range. */
#define GPUWHY_SHORT_NS (gpuwhy_log ? 100000LL : 10000LL)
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
    if (passes < 1000 || __atomic_load_n(&site->ns, __ATOMIC_RELAXED) >= 1000 * GPUWHY_SHORT_NS) {
        if (gpuwhy_log) gpuwhy_write(name);
        else gpuwhy_push(name);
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
    if (range->site && gpuwhy_log) gpuwhy_write(NULL);
    else if (range->site) gpuwhy_pop();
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
