// Embeds cases/shapes/NAME.csv, so that an installed program and a user's program have the lists.
#include "base/alloc.h"
#include "exchange/shape_file.h"

#include <string.h>

#define FOR_EACH_LIST(apply)                                                                       \
    apply(vgg_a, "vgg-a", "conv") apply(googlenet, "googlenet", "conv")                            \
        apply(resnet_50, "resnet-50", "conv") apply(mobilenet_v2, "mobilenet-v2", "conv")          \
            apply(llama_3_8b, "llama-3-8b", "gemm")

#define EMBED_LIST(identifier, name, case_name)                                                    \
    __asm__(".pushsection .rodata\n"                                                               \
            "ws_" #identifier "_shapes: .incbin \"cases/shapes/" name ".csv\"\n"                   \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char ws_##identifier##_shapes[] __attribute__((visibility("hidden")));

#define LIST_ENTRY(identifier, name, case_name) {name, case_name, ws_##identifier##_shapes},

FOR_EACH_LIST(EMBED_LIST)

static const ws_named_shapes shape_lists[] = {FOR_EACH_LIST(LIST_ENTRY)};

const ws_named_shapes *ws_find_shape_list(const char *name) {
    for (size_t i = 0; i < WS_ARRAY_LENGTH(shape_lists); i++)
        if (strcmp(name, shape_lists[i].name) == 0)
            return &shape_lists[i];
    return nullptr;
}
