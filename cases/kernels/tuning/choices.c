#include "cases/kernels/tuning/choices.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The Makefile passes a digest of the kernels' sources and compiler flags. Unlike the linker's
// build ID, it does not depend on the build's directory or on the rest of the program.
#ifndef WS_KERNEL_DIGEST
#define WS_KERNEL_DIGEST __DATE__ __TIME__
#endif

constexpr size_t MAX_LINE_BYTES = 16 + 2 + WS_MAX_CANDIDATE_NAME_BYTES;

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;
static char *process_choices;

// FNV-1a, over `text` and its terminator.
static uint64_t add_to_digest(uint64_t digest, const char *text) {
    for (size_t i = 0, length = strlen(text); i <= length; i++)
        digest = (digest ^ (unsigned char)text[i]) * 0x100000001b3;
    return digest;
}

ws_choice_key ws_make_choice_key(const ws_candidate_list *list, const char *problem_key,
                                 const char *restriction) {
    // The SM count tells a MIG slice from its GPU.
    uint64_t seed = 0xcbf29ce484222325 + (uint64_t)list->device.sm_count;
    uint64_t file_digest = add_to_digest(add_to_digest(seed, list->device.name), WS_KERNEL_DIGEST);
    uint64_t digest = add_to_digest(file_digest, (char[]){(char)('0' + list->goal), 0});
    return (ws_choice_key){file_digest,
                           add_to_digest(add_to_digest(digest, problem_key), restriction)};
}

int ws_find_choice(const char *choices, ws_choice_key key, const ws_candidate_list *list) {
    char prefix[MAX_LINE_BYTES];
    int prefix_length = snprintf(prefix, sizeof prefix, "%016" PRIx64 " ", key.digest);
    for (const char *name = strstr(choices, prefix); name; name = strstr(name, prefix)) {
        name += prefix_length;
        size_t length = strcspn(name, "\n");
        int index = name[length] ? ws_find_candidate(list, name, length) : -1;
        if (index >= 0)
            return index;
    }
    return -1;
}

bool ws_append_choice(char *choices, size_t capacity, ws_choice_key key,
                      const ws_candidate *candidate) {
    size_t length = strlen(choices);
    bool fits = (size_t)snprintf(choices + length, capacity - length, "%016" PRIx64 " %s\n",
                                 key.digest, candidate->name) < capacity - length;
    if (!fits)
        choices[length] = 0;
    return fits;
}

// Returns a descriptor of the key's file, or -1. O_CREAT in `flags` also creates its directories.
static int open_cache_file(ws_choice_key key, int flags) {
    const char *cache_home = getenv("XDG_CACHE_HOME");
    bool has_cache_home = cache_home && *cache_home;
    const char *parent = has_cache_home ? cache_home : getenv("HOME");
    char path[PATH_MAX];
    if (!parent || snprintf(path, sizeof path, "%s%s/warpstat/tuning/%016" PRIx64, parent,
                            has_cache_home ? "" : "/.cache", key.file_digest) >= PATH_MAX)
        return -1;
    for (char *slash = path; flags & O_CREAT && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    return open(path, flags | O_CLOEXEC | O_NONBLOCK, 0600);
}

static int find_disk_choice(ws_choice_key key, const ws_candidate_list *list) {
    int descriptor = open_cache_file(key, O_RDONLY), index = -1;
    if (descriptor < 0)
        return -1;
    FILE *file = fdopen(descriptor, "r");
    if (!file) {
        close(descriptor);
        return -1;
    }
    char *text = nullptr; // the file, or its part up to a null byte that a crash left
    for (size_t capacity = 0; index < 0 && getdelim(&text, &capacity, 0, file) > 0;)
        index = ws_find_choice(text, key, list);
    free(text);
    fclose(file);
    return index;
}

static int store_disk_choice(ws_choice_key key, const ws_candidate_list *list, int index) {
    char line[MAX_LINE_BYTES] = "";
    ws_append_choice(line, sizeof line, key, &list->items[index]);
    int descriptor = open_cache_file(key, O_WRONLY | O_APPEND | O_CREAT);
    if (descriptor >= 0) {
        [[maybe_unused]] ssize_t written_bytes = write(descriptor, line, strlen(line));
        close(descriptor);
    }
    int first_index = find_disk_choice(key, list);
    return first_index >= 0 ? first_index : index;
}

// Returns the choice of this process. If it has none, `index` becomes that choice, unless it is -1.
static int exchange_process_choice(ws_choice_key key, const ws_candidate_list *list, int index) {
    pthread_mutex_lock(&process_mutex);
    int first_index = process_choices ? ws_find_choice(process_choices, key, list) : -1;
    if (first_index < 0 && index >= 0) {
        size_t length = process_choices ? strlen(process_choices) : 0;
        char *choices = realloc(process_choices, length + MAX_LINE_BYTES);
        if (choices) {
            process_choices = choices;
            choices[length] = 0;
            ws_append_choice(choices + length, MAX_LINE_BYTES, key, &list->items[index]);
        }
    }
    pthread_mutex_unlock(&process_mutex);
    return first_index >= 0 ? first_index : index;
}

int ws_load_choice(ws_choice_key key, const ws_candidate_list *list, bool uses_disk) {
    int index = exchange_process_choice(key, list, -1);
    return index >= 0 || !uses_disk
               ? index
               : exchange_process_choice(key, list, find_disk_choice(key, list));
}

int ws_store_choice(ws_choice_key key, const ws_candidate_list *list, int index, bool uses_disk) {
    return exchange_process_choice(key, list,
                                   uses_disk ? store_disk_choice(key, list, index) : index);
}
