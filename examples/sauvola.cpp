// Separates ink from unevenly lit paper by Sauvola's method: each pixel has a threshold of its own, from the mean and
// the deviation around it. Writes the image beside the result.
//
//     sauvola handwriting.png result.png
//
// handwriting.png is scikit-image's sample "text", which it took from Wikipedia's Corner.png. It is in the public
// domain.
#include <poolx/poolx.hpp>

#include <png.h>

#include <cstdio>

namespace px = poolx;

namespace {

using image = px::tensor<std::uint8_t, px::plain<2>>;

constexpr int radius = 12;
constexpr float sensitivity = 0.15F;

auto thresholds(const image& grey) {
    const auto around = px::extend(px::cast<float>(grey), px::pad(radius), px::border::reflect);
    const px::window<2> w{.size = 2 * radius + 1, .stride = 1};
    return px::avg_pool(around, w) * (1 + sensitivity * (px::sqrt(px::var_pool(around, w)) / 128 - 1));
}

void check(int succeeded, const png_image& file, const char* path) {
    if (succeeded == 0) throw std::runtime_error(std::string(path) + ": " + file.message);
}

image read_png(const char* path) {
    png_image file{};
    file.version = PNG_IMAGE_VERSION;
    check(png_image_begin_read_from_file(&file, path), file, path);
    file.format = PNG_FORMAT_GRAY;
    image grey({file.height, file.width});
    const png_color paper{255, 255, 255};
    check(png_image_finish_read(&file, &paper, grey.data(), 0, nullptr), file, path);
    return grey;
}

void write_png(const char* path, const image& grey) {
    png_image file{};
    file.version = PNG_IMAGE_VERSION;
    file.height = static_cast<png_uint_32>(grey.shape()[0]);
    file.width = static_cast<png_uint_32>(grey.shape()[1]);
    file.format = PNG_FORMAT_GRAY;
    check(png_image_write_to_file(&file, path, 0, grey.data(), 0, nullptr), file, path);
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw std::runtime_error("usage: sauvola INPUT.png OUTPUT.png");
    const image grey = read_png(argv[1]);
    const px::index_t height = grey.shape()[0];
    const px::index_t width = grey.shape()[1];

    image both({height, 2 * width});
    const auto half = [&](px::index_t first) {
        return px::view<px::plain<2>>(&both(0, first), grey.shape(), both.strides());
    };
    px::assign(half(0), grey);
    px::assign(half(width),
               px::cast<std::uint8_t>(px::where(px::less(px::cast<float>(grey), thresholds(grey)), 0.0F, 255.0F)));
    write_png(argv[2], both);

    const float paper = px::eval(px::global_avg_pool(px::cast<float>(half(width))))(0, 0) / 255;
    std::printf("%.0f%% of the pixels are ink\n", 100 * (1 - paper));
} catch (const std::exception& failure) {
    std::fprintf(stderr, "sauvola: %s\n", failure.what());
    return 1;
}
