// Loads and unloads two copies of plugin.cpp. It has no poolx of its own.
#include "in_child.hpp"

#include <initializer_list>

#include <dlfcn.h>

namespace {

bool pools(void* plugin, int side) {
    return plugin != nullptr && reinterpret_cast<bool (*)(int)>(dlsym(plugin, "pools"))(side);
}

} // namespace

int main(int count, char** paths) {
    if (count != 3) return 2;
    bool passed = true;
    for (const int scope : {RTLD_LOCAL, RTLD_GLOBAL}) {
        const auto load = [&](int number) { return dlopen(paths[number], RTLD_NOW | scope); };
        for (const int side : {12, 600}) {
            passed &= passes_in_child("the plugin that pooled first is unloaded", [&] {
                void* first = load(1);
                void* second = load(2);
                return pools(second, side) && dlclose(second) == 0 && pools(first, 600) && pools(first, 12) &&
                       passes_in_child("and then a fork", [&] { return pools(first, 600); });
            });
        }
    }
    passed &= start_own_team() > 0 && passes_in_child("poolx is first loaded after a fork",
                                                      [&] { return pools(dlopen(paths[1], RTLD_NOW), 600); });
    return passed ? 0 : 1;
}
