// The same pyramid, with the tiles dealt out to MPI ranks, which read and write them through MPI-IO.
//
//     mpirun -n 4 pyramid_mpi volume.npy --output levels
#include "build.hpp"
#include "terminal.hpp"

#include <mpi.h>

#include <iostream>
#include <mutex>

namespace pyramid {
namespace {

/// MPI takes calls from one thread at a time.
std::mutex calling;

/// The destructor does not close it: closing is collective, and a rank that has failed would wait there for ever.
class mpi_file final : public file {
public:
    mpi_file(std::filesystem::path path, access mode) : path_(std::move(path)), mode_(mode) {
        const int flags = mode == access::read ? MPI_MODE_RDONLY : MPI_MODE_WRONLY | MPI_MODE_CREATE;
        check("open", MPI_File_open(MPI_COMM_WORLD, path_.c_str(), flags, MPI_INFO_NULL, &handle_));
    }

    // --tile-bytes keeps every count within an int.
    void read(index_t offset, std::span<std::byte> bytes) override {
        const std::scoped_lock alone(calling);
        const auto count = static_cast<int>(bytes.size());
        MPI_Status status;
        check("read", MPI_File_read_at(handle_, offset, bytes.data(), count, MPI_BYTE, &status));
        check_count("read", status, count, "it was truncated");
    }

    void write(index_t offset, std::span<const std::byte> bytes) override {
        const std::scoped_lock alone(calling);
        const auto count = static_cast<int>(bytes.size());
        MPI_Status status;
        check("write", MPI_File_write_at(handle_, offset, bytes.data(), count, MPI_BYTE, &status));
        check_count("write", status, count, "the disk may be full");
    }

    void close() override {
        if (mode_ == access::write) check("write", MPI_File_sync(handle_));
        check("close", MPI_File_close(&handle_));
    }

private:
    [[noreturn]] void fail(const std::string& action, const std::string& cause) const {
        throw std::runtime_error("cannot " + action + " " + path_.string() + ": " + cause);
    }

    void check(const char* action, int code) const {
        if (code == MPI_SUCCESS) return;
        char cause[MPI_MAX_ERROR_STRING];
        int length = 0;
        MPI_Error_string(code, cause, &length);
        fail(action, cause);
    }

    /// MPI-IO reports a short transfer as a success.
    void check_count(const char* action, const MPI_Status& status, int wanted, const char* cause) const {
        int count = 0;
        MPI_Get_count(&status, MPI_BYTE, &count);
        if (count != wanted) fail(action, cause);
    }

    std::filesystem::path path_;
    access mode_;
    MPI_File handle_ = MPI_FILE_NULL;
};

class mpi_team final : public team {
public:
    mpi_team() {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
        MPI_Comm_size(MPI_COMM_WORLD, &size_);
    }

    int rank() const override { return rank_; }
    int size() const override { return size_; }

    std::unique_ptr<file> open(const std::filesystem::path& path, access mode) override {
        return std::make_unique<mpi_file>(path, mode);
    }

    void wait_for_all() override { MPI_Barrier(MPI_COMM_WORLD); }

    void broadcast(std::string& text) override {
        auto length = static_cast<int>(text.size());
        MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
        text.resize(static_cast<std::size_t>(length));
        MPI_Bcast(text.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD);
    }

    void sum(std::span<double> values) override {
        MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM,
                      MPI_COMM_WORLD);
    }

private:
    int rank_ = 0;
    int size_ = 1;
};

} // namespace
} // namespace pyramid

int main(int argc, char** argv) {
    using namespace pyramid;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    mpi_team ranks;
    try {
        const options settings = parse_options("mpirun -n N pyramid_mpi", {argv + 1, argv + argc});
        if (provided < MPI_THREAD_SERIALIZED) throw std::runtime_error("this MPI takes no calls from other threads");
        if (settings.help) {
            if (ranks.leads()) std::cout << *settings.help;
        } else {
            defer_interrupts();
            const summary result = build_pyramid(settings, ranks);
            if (ranks.leads()) print_summary(std::cout, settings, result);
        }
    } catch (const std::exception& error) {
        std::cerr << "pyramid_mpi: rank " + std::to_string(ranks.rank()) + ": " + error.what() + '\n';
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
}
