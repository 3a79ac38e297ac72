#include "npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <stdexcept>

namespace pyramid {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr index_t longest_header = 1 << 20;
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = native_order == '<' ? '>' : '<';

[[noreturn]] void refuse(const std::string& cause) { throw std::runtime_error(cause); }

[[noreturn]] void refuse_type(const std::string& name) {
    std::string supported;
    for (const element_type& type : element_types) supported.append(", ").append(type.name);
    refuse("the element type is " + name + "; supported are" + supported.substr(1));
}

[[noreturn]] void refuse_malformed(const std::string& cause) { refuse("the header is malformed: " + cause); }

/// Reads the few Python literals that a header holds.
class literal_reader {
public:
    explicit literal_reader(std::string_view text) : rest_(text) {}

    bool at_end() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        return rest_.empty();
    }

    bool accept(std::string_view token) {
        if (at_end() || !rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    void expect(const char* token) {
        if (!accept(token)) refuse_malformed(std::string("expected '") + token + "'");
    }

    /// Reads items that commas separate, up to and with `close`.
    template <class ReadItem>
    void items(const char* close, ReadItem read_item) {
        while (!accept(close)) {
            read_item();
            if (!accept(",")) return expect(close);
        }
    }

    std::string string() {
        const char quote = accept("\"") ? '"' : (expect("'"), '\'');
        const std::size_t length = rest_.find(quote);
        if (length == std::string_view::npos) refuse_malformed("a string has no end");
        std::string text(rest_.substr(0, length));
        rest_.remove_prefix(length + 1);
        // The text may go into a message, and so to a terminal.
        std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
        return text;
    }

    bool boolean() {
        if (accept("True")) return true;
        if (!accept("False")) refuse_malformed("expected True or False");
        return false;
    }

    index_t extent() {
        if (accept("-")) refuse_malformed("an extent is negative");
        index_t value = 0;
        const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
        if (error == std::errc::result_out_of_range) refuse("an extent overflows 64 bits");
        if (error != std::errc{}) refuse_malformed("expected an extent");
        rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
        accept("L"); // Python 2 wrote this after long integers.
        return value;
    }

private:
    std::string_view rest_;
};

/// NumPy's name for a type code such as "f2".
std::string name_of(const std::string& code) {
    constexpr std::pair<char, const char*> sized[] = {{'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
    constexpr std::pair<char, const char*> unsized[] = {{'b', "bool"}, {'O', "object"},     {'S', "bytes"},
                                                        {'U', "str"},  {'M', "datetime64"}, {'m', "timedelta64"},
                                                        {'V', "void"}};
    for (const auto& [kind, name] : sized) {
        for (const int bytes : {1, 2, 4, 8, 16, 32}) {
            if (code == kind + std::to_string(bytes)) return name + std::to_string(8 * bytes);
        }
    }
    for (const auto& [kind, name] : unsized) {
        if (code.starts_with(kind)) return name;
    }
    return "unknown (" + code.substr(0, 32) + ")";
}

element_type type_of(const std::string& descr) {
    const bool has_order = descr.find_first_of("<>|=") == 0;
    const std::string name = name_of(descr.substr(has_order ? 1 : 0));
    const auto* found = std::ranges::find(element_types, name, &element_type::name);
    if (found == std::end(element_types)) refuse_type(name);
    return *found;
}

npy_array parse_dictionary(std::string_view text) {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<index_t>> extents;
    literal_reader reader(text);
    reader.expect("{");
    reader.items("}", [&] {
        const std::string key = reader.string();
        reader.expect(":");
        if (key == "descr") {
            if (reader.accept("[")) refuse_type("structured");
            descr = reader.string();
        } else if (key == "fortran_order") {
            fortran_order = reader.boolean();
        } else if (key == "shape") {
            reader.expect("(");
            extents.emplace();
            reader.items(")", [&] { extents->push_back(reader.extent()); });
        } else {
            refuse_malformed("unknown key '" + key.substr(0, 32) + "'");
        }
    });
    if (!reader.at_end()) refuse_malformed("text follows the dictionary");
    if (!descr) refuse_malformed("'descr' is missing");
    if (!fortran_order) refuse_malformed("'fortran_order' is missing");
    if (!extents) refuse_malformed("'shape' is missing");
    const element_type type = type_of(*descr);
    return {type, *extents, *fortran_order, type.bytes > 1 && descr->starts_with(foreign_order)};
}

/// Where the dictionary starts: after the magic, the version, and a length of two bytes or four.
std::size_t dictionary_offset(std::string_view start) { return start[magic.size()] == 1 ? 10 : 12; }

} // namespace

shape npy_array::stored_shape() const {
    shape stored = ones;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) stored[stored_axis(axis)] = extents[axis];
    return stored;
}

index_t npy_array::data_bytes() const {
    index_t bytes = type.bytes;
    for (const index_t extent : extents) {
        if (__builtin_mul_overflow(bytes, extent, &bytes)) refuse("the shape " + shape_text() + " overflows 64 bits");
    }
    return bytes;
}

std::string npy_array::shape_text() const {
    std::string text;
    for (const index_t extent : extents) text.append(text.empty() ? "" : " x ").append(std::to_string(extent));
    return text;
}

index_t npy_header_size(std::string_view start) {
    if (start.empty()) refuse("the file is empty");
    if (start.starts_with("PK")) refuse("this is a zip archive, such as an .npz; unpack the .npy from it");
    if (!magic.starts_with(start.substr(0, magic.size()))) refuse("this is not an .npy file");
    if (std::ssize(start) < npy_prefix_size) refuse("the file is truncated inside its header");

    const auto byte = [&](std::size_t at) { return static_cast<index_t>(static_cast<unsigned char>(start[at])); };
    if (byte(6) < 1 || byte(6) > 3 || byte(7) != 0) {
        refuse("the format version is " + std::to_string(byte(6)) + "." + std::to_string(byte(7)) +
               "; supported are 1.0, 2.0 and 3.0");
    }
    index_t length = 0;
    for (std::size_t at = dictionary_offset(start); at-- > 8;) length = length * 256 + byte(at);
    if (length > longest_header) refuse_malformed("it claims a length of " + std::to_string(length) + " bytes");
    return static_cast<index_t>(dictionary_offset(start)) + length;
}

npy_array parse_npy_header(std::string_view start, index_t file_size) {
    const index_t header_size = npy_header_size(start);
    if (std::ssize(start) < header_size) refuse("the file is truncated inside its header");
    npy_array array =
        parse_dictionary(start.substr(0, static_cast<std::size_t>(header_size)).substr(dictionary_offset(start)));
    array.data_offset = header_size;

    const std::size_t rank = array.extents.size();
    if (rank < 1 || rank > axis_count) refuse("the array is " + std::to_string(rank) + "-D; supported are 1-D to 5-D");
    if (std::ranges::min(array.extents) == 0) refuse("the array is empty: its shape is " + array.shape_text());
    if (array.data_bytes() > file_size - header_size) {
        refuse("the file is truncated: its header promises " + std::to_string(array.data_bytes()) +
               " bytes of data, but it holds " + std::to_string(file_size - header_size));
    }
    return array;
}

std::string format_npy_header(const npy_array& array) {
    std::string text = "{'descr': '";
    text += array.type.bytes == 1 ? '|' : (array.swapped ? foreign_order : native_order);
    text += array.type.kind + std::to_string(array.type.bytes);
    text.append("', 'fortran_order': ").append(array.fortran_order ? "True" : "False").append(", 'shape': (");
    for (const index_t extent : array.extents) text.append(std::to_string(extent)).append(", ");
    text.replace(text.size() - 2, 2, array.extents.size() == 1 ? ",), }" : "), }");

    std::string header(magic);
    header += {'\1', '\0', '\0', '\0'};
    text.append(63 - (header.size() + text.size()) % 64, ' ').push_back('\n');
    header[8] = static_cast<char>(text.size()); // Five extents of 19 digits still leave it below 256.
    return header + text;
}

npy_array new_npy_array(const element_type& type, std::vector<index_t> extents, bool fortran_order) {
    npy_array array{type, std::move(extents), fortran_order};
    array.data_offset = std::ssize(format_npy_header(array));
    return array;
}

} // namespace pyramid
