/* Written by `gpuwhy instrument`. Needs GCC, Clang or nvcc, and a 64-bit target.
 *
 * It comes before all of a file's own lines, so it includes nothing and declares only names of its own. The C
 * library is reached through assembler labels. */
#if !defined(GPUWHY_RANGES_H) && !defined(__ASSEMBLER__)
#define GPUWHY_RANGES_H
#pragma GCC system_header

#ifdef __cplusplus
extern "C" {
#endif

#define GPUWHY_TEXT_(text) #text
#define GPUWHY_TEXT(text) GPUWHY_TEXT_(text)
#define GPUWHY_LIBC(name) __asm__(GPUWHY_TEXT(__USER_LABEL_PREFIX__) #name)
#define GPUWHY_LOCAL static __inline__ __attribute__((unused))

struct gpuwhy_time { long seconds, ns; };
char *gpuwhy_getenv(const char *) GPUWHY_LIBC(getenv);
int gpuwhy_clock(int, struct gpuwhy_time *) GPUWHY_LIBC(clock_gettime);
int gpuwhy_snprintf(char *, __SIZE_TYPE__, const char *, ...) GPUWHY_LIBC(snprintf);
void *gpuwhy_fopen(const char *, const char *) GPUWHY_LIBC(fopen);
int gpuwhy_fprintf(void *, const char *, ...) GPUWHY_LIBC(fprintf);
int gpuwhy_fscanf(void *, const char *, ...) GPUWHY_LIBC(fscanf);
int gpuwhy_fflush(void *) GPUWHY_LIBC(fflush);
int gpuwhy_fclose(void *) GPUWHY_LIBC(fclose);
/* Weak, so that no -ldl is needed. A profiler's own library brings them. */
void *gpuwhy_dlopen(const char *, int) GPUWHY_LIBC(dlopen) __attribute__((weak));
void *gpuwhy_dlsym(void *, const char *) GPUWHY_LIBC(dlsym) __attribute__((weak));

typedef void (*gpuwhy_function)(void);
struct gpuwhy_state {
    int is_begun;
    void *log; /* with no profiler listening, that of `gpuwhy run` */
    gpuwhy_function slots[7][64], *table[7][64];
};
/* Weak, so that all files share one. */
__attribute__((weak)) struct gpuwhy_state gpuwhy_shared;

/* The profiler's library fills in a table of functions, as it does for NVTX itself. */
GPUWHY_LOCAL int gpuwhy_get_table(int module, gpuwhy_function ***table, unsigned *size) {
    int at;
    if (module < 1 || module > 6) return 0;
    for (at = 0; at < 64; at++) gpuwhy_shared.table[module][at] = &gpuwhy_shared.slots[module][at];
    if (table) *table = gpuwhy_shared.table[module];
    if (size) *size = 63;
    return 1;
}

GPUWHY_LOCAL const void *gpuwhy_get_exports(unsigned id) {
    static const struct {
        __SIZE_TYPE__ size;
        int (*get_table)(int, gpuwhy_function ***, unsigned *);
    } exports = {sizeof exports, gpuwhy_get_table};
    return id == 1 ? &exports : 0;
}

GPUWHY_LOCAL long gpuwhy_id(const char *path) {
    long id = 0;
    void *file = gpuwhy_fopen(path, "r");
    if (file && gpuwhy_fscanf(file, "%ld", &id) != 1) id = 0;
    if (file) gpuwhy_fclose(file);
    return id;
}

__attribute__((constructor)) static void gpuwhy_begin(void) {
    const char *profiler = gpuwhy_getenv("NVTX_INJECTION64_PATH"), *folder = gpuwhy_getenv("GPUWHY_RUN");
    int (*connect)(const void *(*)(unsigned)) = 0;
    char path[4096];
    void *library;
    if (gpuwhy_shared.is_begun) return;
    gpuwhy_shared.is_begun = 1;
    library = profiler && gpuwhy_dlopen ? gpuwhy_dlopen(profiler, 1 /* RTLD_LAZY */) : 0;
    if (library) *(void **)&connect = gpuwhy_dlsym(library, "InitializeInjectionNvtx2");
    if (connect) connect(gpuwhy_get_exports);
    if (connect || !folder) return;
    gpuwhy_snprintf(path, sizeof path, "%s/host-%ld-0.log", folder, gpuwhy_id("/proc/self/stat"));
    gpuwhy_shared.log = gpuwhy_fopen(path, "a");
}

GPUWHY_LOCAL long gpuwhy_now(void) {
    struct gpuwhy_time now;
    gpuwhy_clock(0 /* CLOCK_REALTIME */, &now);
    return now.seconds * 1000000000L + now.ns;
}

/* A range begins, or without a name the innermost ends. The C library may call the program's own allocator. */
GPUWHY_LOCAL void gpuwhy_write(const char *name) {
    static __thread long thread, is_writing;
    char text[512];
    int length = 0;
    if (is_writing) return;
    is_writing = 1;
    if (!thread) thread = gpuwhy_id("/proc/thread-self/stat");
    for (; name && *name && length < 510; name++) {
        if (*name == '"' || *name == '\\') text[length++] = '\\';
        text[length++] = (unsigned char)*name < ' ' ? ' ' : *name;
    }
    if (name) gpuwhy_fprintf(gpuwhy_shared.log, "[\"b\",%ld,%ld,\"%.*s\"]\n", thread, gpuwhy_now(), length, text);
    else gpuwhy_fprintf(gpuwhy_shared.log, "[\"E\",%ld,%ld]\n", thread, gpuwhy_now());
    gpuwhy_fflush(gpuwhy_shared.log);
    is_writing = 0;
}

/* A site whose first 1,000 passes are short gets no more ranges. A line of the log costs ten times an NVTX range. */
#define GPUWHY_SHORT_NS (gpuwhy_shared.log ? 100000L : 10000L)
#define GPUWHY_PUSH gpuwhy_shared.slots[1][9]
#define GPUWHY_POP gpuwhy_shared.slots[1][11]
typedef struct { long passes, ns; } gpuwhy_site;
typedef struct { gpuwhy_site *site; long began; } gpuwhy_range;

GPUWHY_LOCAL gpuwhy_range gpuwhy_open(gpuwhy_site *site, const char *name) {
    gpuwhy_range range = {0, 0};
    long passes = __atomic_load_n(&site->passes, __ATOMIC_RELAXED);
    if (!gpuwhy_shared.log && !GPUWHY_PUSH) return range;
    if (passes < 1000 || __atomic_load_n(&site->ns, __ATOMIC_RELAXED) >= 1000 * GPUWHY_SHORT_NS) {
        if (gpuwhy_shared.log) gpuwhy_write(name);
        else ((int (*)(const char *))GPUWHY_PUSH)(name);
        range.site = site;
        range.began = passes < 1000 ? gpuwhy_now() : 0;
    }
    return range;
}

GPUWHY_LOCAL void gpuwhy_close(gpuwhy_range *range) {
    if (range->began) {
        __atomic_fetch_add(&range->site->ns, gpuwhy_now() - range->began, __ATOMIC_RELAXED);
        __atomic_fetch_add(&range->site->passes, 1, __ATOMIC_RELAXED);
    }
    if (range->site && gpuwhy_shared.log) gpuwhy_write(0);
    else if (range->site) ((int (*)(void))GPUWHY_POP)();
}

#ifdef __cplusplus
}
extern "C++" {
struct gpuwhy_scope {
    gpuwhy_range range;
    gpuwhy_scope(gpuwhy_site *site, const char *name) : range(gpuwhy_open(site, name)) {}
    ~gpuwhy_scope() { gpuwhy_close(&range); }
};
}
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
